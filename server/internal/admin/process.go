package admin

import (
	"math"
	"os"
	"os/user"
	"runtime"
	"runtime/metrics"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Version begins with the Apache release that this server behaves like, because clients and collectors
// decide by that number what they may ask for.
const Version = "3.9.5-zabkeeper-0.2.0"

// fullVersion adds the date that collectors expect after a comma.
func fullVersion() string {
	built := time.Unix(0, 0)
	if path, err := os.Executable(); err == nil {
		if info, err := os.Stat(path); err == nil {
			built = info.ModTime()
		}
	}
	return Version + ", built on " + built.UTC().Format("2006-01-02 15:04 MST")
}

func kernel() (k struct{ name, release string }) {
	var u unix.Utsname
	if unix.Uname(&u) == nil {
		k.name, k.release = unix.ByteSliceToString(u.Sysname[:]), unix.ByteSliceToString(u.Release[:])
	}
	return k
}

// environment returns the lines of envi. A value that cannot be found out is empty.
func environment() [][2]string {
	host, _ := os.Hostname()
	dir, _ := os.Getwd()
	account, err := user.Current()
	if err != nil {
		account = &user.User{}
	}
	heap := []metrics.Sample{{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/gc/gomemlimit:bytes"}}
	metrics.Read(heap)
	megabytes := func(i int) string { return strconv.FormatUint(heap[i].Value.Uint64()>>20, 10) + "MB" }
	return [][2]string{
		{"zookeeper.version", fullVersion()}, {"host.name", host}, {"go.version", runtime.Version()},
		{"os.name", kernel().name}, {"os.arch", runtime.GOARCH}, {"os.version", kernel().release},
		{"user.name", account.Username}, {"user.home", account.HomeDir}, {"user.dir", dir},
		{"os.memory.free", megabytes(0)}, {"os.memory.max", megabytes(2)}, {"os.memory.total", megabytes(1)},
	}
}

// fileDescriptors returns the number of open file descriptors and their limit. Either is -1 if it
// cannot be found out, as in Apache's OSMXBean.
func fileDescriptors() (open, limit int) {
	open, limit = -1, -1
	if dir, err := os.Open("/dev/fd"); err == nil {
		defer dir.Close()
		if names, err := dir.Readdirnames(-1); err == nil {
			open = len(names) - 1 // The descriptor of dir itself does not count.
		}
	}
	var rlimit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &rlimit) == nil {
		limit = int(min(rlimit.Cur, math.MaxInt32))
	}
	return open, limit
}
