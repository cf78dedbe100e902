package recipe

// Exclusive and shared locks: both kinds stand in one line (see line.go), and
// differ in whom they wait for. Nobody is overtaken, so readers cannot starve a writer.

const (
	reader = "read"
	writer = "write"
	anyone = ""
)

// Lock waits until the session alone holds the lock at dir.
func Lock(s *Session, dir string) (*Place, error) {
	return waitInLine(s, dir, writer, anyone, nil)
}

// RLock waits until the session holds the lock at dir, which it may share with other readers.
func RLock(s *Session, dir string) (*Place, error) {
	return waitInLine(s, dir, reader, writer, nil)
}
