package ignition

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/coreos/vcontext/json"
	"github.com/coreos/vcontext/path"
	"github.com/coreos/vcontext/tree"
)

// pathOf spells a path of Ignition's validator as the rack file's problems do.
func pathOf(steps []any) string {
	var text strings.Builder
	for _, step := range steps {
		if index, ok := step.(int); ok {
			fmt.Fprintf(&text, "[%d]", index)
		} else {
			fmt.Fprint(&text, ".", step)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// linesOfJSON returns a function that finds the line of a path, or of its nearest parent.
func linesOfJSON(text []byte) func(string) int {
	parse := sync.OnceValues(func() (tree.Node, error) { return json.UnmarshalToContext(text) })
	return func(field string) int {
		root, err := parse()
		var steps []any
		for step := range strings.FieldsFuncSeq(field, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
			if index, err := strconv.Atoi(step); err == nil {
				steps = append(steps, index)
			} else {
				steps = append(steps, step)
			}
		}
		for ; err == nil && len(steps) > 0; steps = steps[:len(steps)-1] {
			if node, err := root.Get(path.New("json", steps...)); err == nil {
				line, _ := node.Start()
				return int(line)
			}
		}
		return 0
	}
}
