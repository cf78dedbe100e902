package datatree

import (
	"strings"
	"unicode/utf8"
)

// internalPath turns "/" into "", which is the root's name in digests and snapshots. With that name,
// parent+"/"+name is right for children of the root too.
func internalPath(path string) string {
	if path == "/" {
		return ""
	}
	return path
}

// clientPath undoes internalPath.
func clientPath(path string) string {
	if path == "" {
		return "/"
	}
	return path
}

// splitPath cuts at the last slash, which must exist.
func splitPath(path string) (parent, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:i], path[i+1:]
}

func isChild(path, parentPath string) bool {
	name, ok := strings.CutPrefix(path, parentPath)
	return ok && strings.HasPrefix(name, "/") && strings.IndexByte(name[1:], '/') < 0
}

// firstName cuts "/a/b" into "a" and "/b".
func firstName(path string) (name, rest string) {
	path = path[1:]
	if i := strings.IndexByte(path, '/'); i >= 0 {
		return path[:i], path[i:]
	}
	return path, ""
}

// hasParent is the first check that create and delete make of a path. The full check comes later or
// never, which decides the result code for a bad path.
func hasParent(path string) bool {
	return strings.Contains(path, "/") && !strings.Contains(path, "\x00")
}

func isSystemPath(path string) bool {
	return path == "/" || path == systemPath || path == quotaPath || path == configPath
}

func isValidPath(path string) bool {
	if path == "/" {
		return true
	}
	if !strings.HasPrefix(path, "/") {
		return false
	}
	start := 1 // of the name that is being read
	for i := 1; i <= len(path); i++ {
		switch {
		case i < len(path) && path[i] > '/' && path[i] < 0x7f:
		case i == len(path) || path[i] == '/':
			if name := path[start:i]; name == "" || name == "." || name == ".." {
				return false
			}
			start = i + 1
		default:
			// Apache's PathUtils refuses surrogates, and in Java every character above U+FFFF is a pair of
			// them.
			r, size := utf8.DecodeRuneInString(path[i:])
			if r < 0x20 || r >= 0x7f && (r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0) {
				return false
			}
			i += size - 1
		}
	}
	return true
}
