package importer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// Draft is a rack file that may have gaps. Package rackfile documents its fields.
type Draft struct {
	YAML, JSON    []byte
	Dropped, ToDo []inventory.Problem
	Valid         bool
}

// Validator holds a rack file to its rules.
type Validator func(text []byte) (*inventory.RackFile, inventory.Problems)

// maxRounds bounds the tries, since leaving one entry out can make another invalid.
const maxRounds = 4

// settle drafts the rack again without each machine or subnet that the rules refuse, so that no guess rests on one.
func settle(validate Validator, read func(*rack)) (*Draft, inventory.Problems) {
	refused := map[string]inventory.Problem{}
	for round := 1; ; round++ {
		r := newRack(refused)
		if read(r); r.values > sizeLimit.Values || !r.makeMachines() || !r.planNetwork() {
			return nil, r.faults
		}
		root := r.tree()
		if root.values() > sizeLimit.Values {
			return nil, inventory.Problems{r.place(0, "").Problemf("the rack file would have more than %d values; import the source in parts", sizeLimit.Values)}
		}
		known := len(refused)
		draft, faults := r.judge(root, validate)
		if len(refused) == known || round == maxRounds {
			return draft, faults
		}
	}
}

var (
	entryPath     = regexp.MustCompile(`^(machines|network\.subnets)\[\d+\]`)
	mention       = regexp.MustCompile(`\b(machines|network\.subnets)\[\d+\](\.[\w-]+|\[\d+\])*`)
	withinSnippet = regexp.MustCompile(`\.butane\[\d+\]\.`)
	// optional matches the fields that a machine or a subnet can do without.
	optional = regexp.MustCompile(`^.*?(\.(serial|bmc|arch|labels|taints|addresses|networks|gateway|dns|ntp|mtu|pool|domain)|\bhostname)\b`)
)

// judge sorts what the rules find into gaps, faults of the source, and what is to be left out.
func (r *rack) judge(root *node, validate Validator) (*Draft, inventory.Problems) {
	d := &Draft{YAML: root.yaml(), Valid: true}
	nodes, known, pruned := index{}, len(r.refused), false
	root.walk("", func(path string, n *node) {
		for _, todo := range split(n.todo, "\n") {
			d.ToDo = append(d.ToDo, inventory.Problem{Path: path, Message: todo})
		}
		if n.inner != nil {
			n.inner.walk(path, func(path string, n *node) { nodes[path] = n })
		}
		nodes[path] = n
	})
	d.ToDo = fold(d.ToDo)

	file, problems := validate(d.YAML)
	faults := r.faults
	for _, p := range problems {
		n, at := nodes[p.Path], nodes.placeOf(p.Path)
		fault := at.Problemf("%s", nodes.reword(p.Message, at.File))
		entry, part := nodes[entryPath.FindString(p.Path)], optional.FindString(p.Path)
		switch {
		case strings.HasSuffix(p.Path, ".bmc.passwordEnv"): // The variable is read when the file is applied.
		case p.Warning:
			d.ToDo = append(d.ToDo, inventory.Problem{Path: p.Path, Message: p.Message})
		case n != nil && n.kind == kindBlank:
			d.Valid = false
		case len(r.faults) > 0 && (n == nil || n.at == place{}) && !withinSnippet.MatchString(p.Path): // The cause has been reported.
		case !r.strict[at.File] && part != "" && nodes[part] != nil:
			above := nodes[yamldoc.Parent(part)]
			above.items, pruned = collect.Without(slices.Clone(above.items), nodes[part]), true
			r.dropf(at, "%s is left out: %s", nodes[part].key, fault.Message)
		case !r.strict[at.File] && entry.id != "":
			r.refused[entry.id] = at.Problemf("%s is skipped: %s", entry.items[0].text, fault.Message)
			fallthrough
		default:
			faults = append(faults, fault)
		}
	}
	if pruned && len(r.refused) == known {
		return r.judge(root, validate)
	}
	if len(faults) > 0 {
		return nil, faults
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, root.appendJSON(nil), "", "  ")
	d.JSON, d.Dropped, d.ToDo = append(indented.Bytes(), '\n'), collect.Unique(r.dropped), file.Rack.MachineNames().In(d.ToDo...)
	return d, nil
}

// index has the draft's values by their paths.
type index map[string]*node

// reword puts places in the source for the draft's paths in a message.
func (nodes index) reword(message, file string) string {
	return mention.ReplaceAllStringFunc(message, func(path string) string {
		at := nodes.placeOf(path)
		if at.File != file || at.Line == 0 {
			return strings.TrimSuffix(at.Problemf("").String(), ": ")
		}
		return strings.TrimPrefix(fmt.Sprintf("%s on line %d", at.Path, at.Line), " on ")
	})
}

// placeOf finds the nearest value at or above path that has a place in the source.
func (nodes index) placeOf(path string) place {
	for above := path; above != ""; above = yamldoc.Parent(above) {
		if n := nodes[above]; n != nil && n.at != (place{}) {
			at := n.at
			// Within a snippet the source uses Butane's words too.
			if withinSnippet.MatchString(above) {
				at.Path += path[len(above):]
			}
			return at
		}
	}
	return place{Path: path}
}

// fold says each thing once, at its first place.
func fold(notes inventory.Problems) inventory.Problems {
	counts := map[string]int{}
	notes = slices.DeleteFunc(notes, func(n inventory.Problem) bool {
		counts[n.Message]++
		return counts[n.Message] > 1
	})
	for i, n := range notes {
		if more := counts[n.Message] - 1; more > 0 {
			notes[i].Message += fmt.Sprintf(" (and %d more like it)", more)
		}
	}
	return notes
}
