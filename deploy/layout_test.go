// Package deploy holds the tests that keep the repository as a whole in shape.
package deploy

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// mayImport lists the other top-level folders that each one may use.
var mayImport = map[string][]string{
	"cmd":       {"server", "boot", "ignition", "platform", "inventory"},
	"server":    {"boot", "ignition", "platform", "web", "inventory"},
	"boot":      {"inventory"},
	"ignition":  {"inventory"},
	"platform":  {"inventory"},
	"web":       {"inventory"},
	"inventory": {},
	"deploy":    {}, // The lab drives the built binary from outside.
}

// forbidden lists what a package, and those below it, must not reach by any chain of imports.
var forbidden = []struct {
	packages, targets []string
	why               string
}{
	{
		[]string{"boot", "ignition", "platform", "web", "server/agent", "server/client"}, []string{"inventory/store"},
		"only the daemon has the store; declare the interface that you need",
	},
	{
		[]string{"server/agent"},
		[]string{
			"boot/mirror", "boot/blobs", "boot/dhcp", "boot/bmc",
			"platform/kube", "platform/helm", "platform/controllers", "server/fleet", "server/trust",
		},
		"the agent has nothing of the appliance's side",
	},
	{
		[]string{"platform/kube", "platform/helm", "server/upkeep", "server/machineapi", "server/operatorapi"},
		[]string{"platform/node", "boot/install", "server/agent"},
		"the appliance runs nothing of the node's side",
	},
	{
		[]string{"server/fleet", "server/upkeep", "server/reconcile"},
		[]string{"platform/kube", "platform/helm", "platform/controllers", "boot/mirror", "boot/bmc", "server/machineapi"},
		"the planner and upkeep reach the outside only through fleet's interfaces, so that the simulation can run them",
	},
	{
		[]string{"inventory/lifecycle", "inventory/plan", "inventory/protocol"}, []string{"inventory/store", "inventory/internal/boltfile"},
		"these decide from what they are given",
	},
}

// ownImports maps each directory to the module's packages that its files import.
func ownImports(t *testing.T, withTests bool) map[string][]string {
	imports := map[string][]string{}
	err := fs.WalkDir(os.DirFS(".."), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || !withTests && strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		dir := path.Dir(name)
		imports[dir] = slices.Clip(imports[dir]) // A package with no imports of ours is listed too.
		for _, spec := range file.Imports {
			if ours, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/pilotlight/pilotlight/"); ok {
				imports[dir] = append(imports[dir], ours)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

func TestImportsRunOneWay(t *testing.T) {
	for dir, targets := range ownImports(t, true) {
		folder, _, _ := strings.Cut(dir, "/")
		allowed, known := mayImport[folder]
		if !known {
			t.Errorf("%s is outside the layout", dir)
		}
		for _, target := range targets {
			if top, _, _ := strings.Cut(target, "/"); top != folder && !slices.Contains(allowed, top) {
				t.Errorf("%s imports %s; %s may use only %v", dir, target, folder, allowed)
			}
		}
	}
}

func TestEachSideKeepsToItsOwnPackages(t *testing.T) {
	imports := ownImports(t, false)
	below := func(dir string, roots []string) bool {
		return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(dir+"/", root+"/") })
	}
	for _, rule := range forbidden {
		for _, name := range slices.Concat(rule.packages, rule.targets) {
			if _, err := os.Stat("../" + name); err != nil {
				t.Errorf("a rule names what is not there: %v", err)
			}
		}
		for start := range imports {
			chains := map[string]string{start: start}
			for due := []string{start}; len(due) > 0 && below(start, rule.packages); due = due[1:] {
				for _, target := range imports[due[0]] {
					if chains[target] != "" {
						continue
					}
					chains[target], due = chains[due[0]]+" → "+target, append(due, target)
					if below(target, rule.targets) {
						t.Errorf("%s: %s", chains[target], rule.why)
					}
				}
			}
		}
	}
}
