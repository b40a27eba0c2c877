package inventory

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// These keep the checking, comparing and storing of any rack under 512 MiB.
var (
	rackLimits = yamldoc.Limits{
		Size:    yamldoc.Size{Values: 400_000, Bytes: 32 << 20},
		Entries: map[string]int{"machines": 20_000, "groups": 10_000, "images": 10_000, "files": MaxFiles},
	}
	// sectionLimit is for the parts that Helm and Kubernetes get, and store in objects of about that size.
	sectionLimit = yamldoc.Size{Values: 20_000, Bytes: 1 << 20}
	// inheritedLimit is for all machines together, since each one's settings are checked and compared apart.
	inheritedLimit = yamldoc.Size{Values: 1_000_000, Bytes: 128 << 20}
)

const maxGroupsOfMachine = 32

// Oversize returns what makes a decoded rack too costly to check. It must be
// asked before anything that works out the machines' settings.
func (r *Rack) Oversize() (problems Problems) {
	section := func(path string, value any) yamldoc.Size {
		size := yamldoc.SizeOf(value)
		if excess := size.Excess(sectionLimit); excess != "" {
			problems.Addf(path, "has %s, which is too large", excess)
		}
		return size
	}
	settings := func(path string, s Settings) yamldoc.Size {
		// The text of a snippet is read once, however many machines have it, and has limits of its own.
		snippets := yamldoc.Size{Values: len(s.Butane) + len(s.Ignition)}
		s.Butane, s.Ignition = nil, nil
		return section(path, s).Plus(snippets)
	}
	section("platform.values", r.Platform.Values)
	section("kubernetes", r.Kubernetes)
	ofRack := settings("", r.Settings)
	if r.Kubernetes != nil {
		ofRack = ofRack.Plus(yamldoc.SizeOf(r.Kubernetes.Kubelet))
	}
	ofGroups := map[string]yamldoc.Size{}
	for name, group := range collect.InOrder(r.Groups) {
		ofGroups[name] = settings("groups."+name, group.Settings)
	}
	var inherited yamldoc.Size
	for i, m := range r.Machines {
		if len(m.Groups) > maxGroupsOfMachine {
			problems.Addf(MachinePath(i)+".groups", "may name at most %d groups", maxGroupsOfMachine)
		}
		inherited = inherited.Plus(ofRack).Plus(settings(MachinePath(i), m.Settings))
		for _, group := range m.Groups {
			inherited = inherited.Plus(ofGroups[group])
		}
	}
	if excess := inherited.Excess(inheritedLimit); excess != "" {
		problems.Addf("machines", "inherit %s together; move settings to groups of only the machines that need them", excess)
	}
	if len(problems) > 0 {
		return problems
	}
	return r.oversizeYAML()
}

// oversizeYAML checks the fields whose text is YAML in turn, which libraries without limits will read.
func (r *Rack) oversizeYAML() Problems {
	var texts embeddedYAML
	if k := r.Kubernetes; k != nil {
		for name, patch := range collect.InOrder(k.Patches) {
			texts.check("kubernetes.patches."+name, patch)
		}
		if k.Audit != nil {
			texts.check("kubernetes.audit.policy", k.Audit.Policy)
		}
	}
	texts.checkPatches("platform.values", r.Platform.Values)
	return texts.Problems
}

// embeddedYAML holds several texts to one limit.
type embeddedYAML struct {
	Problems
	size yamldoc.Size
}

// check leaves bad syntax to the text's own reader.
func (e *embeddedYAML) check(path, text string) {
	for document, fault := range yamldoc.Documents([]byte(text), sectionLimit) {
		if len(e.Problems) > 0 || fault != nil && !fault.OverLimit {
			return
		}
		e.size = e.size.Plus(document.Size)
		if fault != nil {
			e.Addf(path, "%s", fault.Message)
		} else if excess := e.size.Excess(sectionLimit); excess != "" {
			e.Addf(path, "takes the rack's patches and audit policy to %s together", excess)
		} else if err := repeatedKey(document.Root); err != nil {
			e.Addf(path, "%v", err)
		}
	}
}

// checkPatches finds the kustomize patches among a chart's values.
func (e *embeddedYAML) checkPatches(path string, value any) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			e.checkPatches(yamldoc.Item(path, i), item)
		}
	case map[string]any:
		for key, field := range collect.InOrder(value) {
			below := yamldoc.Key(path, key)
			if text, isText := field.(string); isText && key == "patch" {
				e.check(below, text)
			}
			e.checkPatches(below, field)
		}
	}
}

// repeatedKey stops at the first. The YAML library would write an error for every pair of them.
func repeatedKey(n *yaml.Node) error {
	if n.Kind == yaml.MappingNode {
		seen := map[string]bool{}
		for pair := range slices.Chunk(n.Content, 2) {
			key := pair[0]
			if seen[key.Value] {
				return fmt.Errorf("line %d: the key %.40q is set twice; keep one", key.Line, key.Value)
			}
			seen[key.Value] = true
		}
	}
	for _, child := range n.Content {
		if err := repeatedKey(child); err != nil {
			return err
		}
	}
	return nil
}
