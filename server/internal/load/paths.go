package load

import "strings"

// Within reports whether path is top or below it.
func Within(path, top string) bool {
	rest, ok := strings.CutPrefix(path, top)
	return ok && (rest == "" || rest[0] == '/' || top == "/")
}

// Parent returns the path of a znode's parent. That of the root is the root.
func Parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 1)] }

// Cut returns the ancestor of path that is depth levels below top, or path if that is no deeper. path must be Within top.
func Cut(path, top string, depth int) string {
	end := len(top)
	for ; depth > 0 && end < len(path); depth-- {
		next := strings.IndexByte(path[end+1:], '/')
		if next < 0 {
			return path
		}
		end += 1 + next
	}
	return path[:end]
}
