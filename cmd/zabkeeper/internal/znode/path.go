package znode

import (
	"fmt"
	"strings"
)

// System is the subtree that the servers maintain themselves.
const System = "/zookeeper"

// CleanPath removes a final slash from a path. It returns an error if a server would refuse the
// path.
func CleanPath(path string) (string, error) {
	if path == "/" {
		return path, nil
	}
	if !strings.HasPrefix(path, "/") {
		return "", fmt.Errorf("path %q does not begin with /", path)
	}
	clean := strings.TrimSuffix(path, "/")
	for name := range strings.SplitSeq(clean[1:], "/") {
		if name == "" || name == "." || name == ".." {
			return "", fmt.Errorf("path %q has a name that is empty, . or two dots", path)
		}
	}
	for _, r := range clean {
		if r < 0x20 || r >= 0x7f && (r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0) {
			return "", fmt.Errorf("path %q has the character %U, which ZooKeeper does not allow", path, r)
		}
	}
	return clean, nil
}

// Child returns the path of a child.
func Child(parent, name string) string { return strings.TrimSuffix(parent, "/") + "/" + name }

// Within reports whether path is top or below it.
func Within(path, top string) bool {
	rest, ok := strings.CutPrefix(path, top)
	return ok && (rest == "" || rest[0] == '/' || top == "/")
}
