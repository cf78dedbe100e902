package client

import (
	"cmp"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// A Chroot is the znode that stands for / in a user's paths. It is empty if there is none, and has no final slash.
type Chroot string

// ServerPath returns the path by which the server knows a user's path.
func (c Chroot) ServerPath(path string) string {
	if path == "/" && c != "" {
		return string(c)
	}
	return string(c) + path
}

// UserPath undoes ServerPath. If the path is outside the chroot, it returns it as it is, and false.
func (c Chroot) UserPath(path string) (string, bool) {
	if c != "" && !znode.Within(path, string(c)) {
		return path, false
	}
	return cmp.Or(strings.TrimPrefix(path, string(c)), "/"), true
}
