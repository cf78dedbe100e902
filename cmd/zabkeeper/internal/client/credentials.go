package client

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// AuthVariable is the environment variable that holds credentials.
const AuthVariable = "ZABKEEPER_AUTH"

// ReadLogin reads lines of the form digest:user:password, and returns the Login. It
// reads them from the file or, if file is empty, from AuthVariable. The file "-" is the standard
// input.
func ReadLogin(file string) (Login, error) {
	text, origin := os.Getenv(AuthVariable), AuthVariable
	if file != "" {
		b, err := readFile(file)
		if err != nil {
			return Login{}, err
		}
		text, origin = string(b), file
	}
	var found []string
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		secret, ok := strings.CutPrefix(line, "digest:")
		if !ok || !strings.Contains(secret, ":") { // The line is not quoted, because it may be a password.
			return Login{}, fmt.Errorf("%s: line %d is not digest:user:password", origin, i+1)
		}
		found = append(found, secret)
	}
	if file != "" && found == nil {
		return Login{}, errors.New(file + " is empty: it needs a line digest:user:password")
	}
	return Login{Digests: found}, nil
}

func readFile(name string) ([]byte, error) {
	if name == "-" {
		return io.ReadAll(os.Stdin)
	}
	return os.ReadFile(name)
}
