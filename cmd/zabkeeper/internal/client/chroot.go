package client

import (
	"cmp"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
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

// ExplainMissing words an error with the cause NoNode by the user's path, where a server has used its own. It leaves
// other errors alone.
func (c Chroot) ExplainMissing(path string, err error) error {
	if CauseOf(err) != NoNode {
		return err
	}
	if path == "/" && c != "" {
		path = "the chroot " + string(c)
	}
	return Explain(path, errorOf(proto.NoNode))
}

// UserPath undoes ServerPath. If the path is outside the chroot, it returns it as it is, and false.
func (c Chroot) UserPath(path string) (string, bool) {
	if c != "" && !znode.Within(path, string(c)) {
		return path, false
	}
	return cmp.Or(strings.TrimPrefix(path, string(c)), "/"), true
}
