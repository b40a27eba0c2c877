package yamldoc

import "fmt"

// Within reports whether path is one of paths, or below one.
func Within(paths map[string]bool, path string) bool {
	for !paths[path] && path != "" {
		path = Parent(path)
	}
	return paths[path]
}

func Item(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }
