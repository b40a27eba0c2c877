package ignition

import (
	"fmt"
	"strconv"
	"sync"

	"github.com/coreos/vcontext/json"
	"github.com/coreos/vcontext/path"
	"github.com/coreos/vcontext/tree"

	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// pathOf spells a path of Ignition's validator as the rack file's problems do.
func pathOf(steps []any) (field string) {
	for _, step := range steps {
		if index, ok := step.(int); ok {
			field = yamldoc.Item(field, index)
		} else {
			field = yamldoc.Key(field, fmt.Sprint(step))
		}
	}
	return field
}

// linesOfJSON returns a function that finds the line of a path, or of its nearest parent.
func linesOfJSON(text []byte) func(string) int {
	parse := sync.OnceValues(func() (tree.Node, error) { return json.UnmarshalToContext(text) })
	return func(field string) int {
		root, err := parse()
		var steps []any
		for step := range yamldoc.Steps(field) {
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
