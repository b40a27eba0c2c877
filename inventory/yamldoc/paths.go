package yamldoc

import (
	"iter"
	"strconv"
	"strings"
)

// Lines maps the path of each field, such as "a.b[2]", to its line.
type Lines map[string]int

// Of returns the line of path or, for a field left out, of its nearest parent.
func (l Lines) Of(path string) int {
	for {
		if line, ok := l[path]; ok || path == "" {
			return line
		}
		path = Parent(path)
	}
}

// Parent returns path without its last key or index.
func Parent(path string) string { return path[:max(strings.LastIndexAny(path, ".["), 0)] }

// Item returns the path of a list's i-th entry.
func Item(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }

// Key returns the path of a mapping's field.
func Key(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// Steps yields the keys and indexes of a path.
func Steps(path string) iter.Seq[string] {
	return strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(".[]", r) })
}

// Within reports whether path is one of paths, or below one.
func Within(paths map[string]bool, path string) bool {
	for !paths[path] && path != "" {
		path = Parent(path)
	}
	return paths[path]
}

// AddWithParents adds path to paths, and every path above it.
func AddWithParents(paths map[string]bool, path string) {
	for ; path != ""; path = Parent(path) {
		paths[path] = true
	}
}
