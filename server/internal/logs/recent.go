package logs

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// ringBytes bounds the lines in each ring.
const ringBytes = 512 << 10

// recent holds the latest lines in two rings. Clients can cause lines at will, and those must not push out the lines about
// an election or a disk.
type recent struct {
	sync.Mutex
	count           int64
	server, clients ring
}

type entry struct {
	number int64
	at     time.Time
	line   []byte
}

type ring struct {
	entries []entry
	bytes   int
}

func (r *recent) add(level zerolog.Level, line []byte, fields []field) {
	if len(line) > ringBytes/8 {
		return
	}
	to := &r.server
	isAboutClient := func(f field) bool { return f.name == "client" || f.name == "session" }
	if level < zerolog.InfoLevel || level == zerolog.NoLevel || slices.ContainsFunc(fields, isAboutClient) {
		to = &r.clients
	}
	r.Lock()
	defer r.Unlock()
	r.count++
	to.entries, to.bytes = append(to.entries, entry{r.count, time.Now(), slices.Clone(line)}), to.bytes+len(line)
	for to.bytes > ringBytes {
		to.bytes -= len(to.entries[0].line)
		to.entries[0], to.entries = entry{}, to.entries[1:]
	}
}

// all returns the entries, oldest first.
func (r *recent) all() []entry {
	r.Lock()
	all := slices.Concat(r.server.entries, r.clients.entries)
	r.Unlock()
	slices.SortFunc(all, func(a, b entry) int { return cmp.Compare(a.number, b.number) })
	return all
}
