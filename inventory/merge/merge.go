// Package merge adds what a scan, an import or discovery has found to the text of a user's rack file.
package merge

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// Options say how far the source is believed.
type Options struct {
	// Overwrite takes the source's value where the file has another. A name is never changed, since that would drop the machine.
	Overwrite bool
	// Inventory is true if somebody chose the source's names, roles and addresses. Otherwise they come from
	// a pattern, and only fill the gaps of an entry that has no MACs, and so has never booted.
	Inventory bool
	// DiskChosen is true if the user has just chosen the source's disks. Each is then compared as one value with any that the entry has.
	DiskChosen bool
	// Reported has, by a found machine's name, an identity to match by in place of its entry's.
	Reported map[string]inventory.Identity
	// Checks are further rules of a rack file.
	Checks []inventory.Check
}

// Result is a merged file, and what was done to it.
type Result struct {
	Text []byte
	// Added and Unchanged name machines, and Missing those of the file that the source lacks.
	Added, Unchanged, Missing []string
	// Sections has the paths of what was added outside machines.
	Sections    []string
	Filled      []Filled
	Differences []Difference
	// Gaps are what the user must still fill in.
	Gaps inventory.Problems
}

// Filled is an entry that has gained fields.
type Filled struct {
	Machine string
	By      inventory.Clue
	Fields  []string
}

// Difference is a field in which the file and the source disagree. Ours is empty if the file lacks the field.
type Difference struct {
	// Owner is a machine's name, or a group's path.
	Owner, Field, Ours, Theirs string
	Overwritten                bool
	// Fixed says why not even Overwrite changes the field.
	Fixed string
}

// limit is that of a rack file.
var limit = yamldoc.Size{Values: 400_000, Bytes: 32 << 20}

type merger struct {
	Options
	Result
	file *yamldoc.Editor
	// addresses are those of the found machines.
	addresses []netip.Addr
}

// Into merges found, which is all or part of a rack file, into the text of the file at path. It writes nothing.
func Into(path string, text, found []byte, options Options) (*Result, error) {
	file, err := parse(path, text)
	if err != nil {
		return nil, err
	}
	source, err := parse("what was found", found)
	if err != nil {
		return nil, err
	}
	m := merger{Options: options, file: file}
	if err := m.rack(yamldoc.Expand(source.Root)); err != nil {
		return nil, err
	}
	if m.Text, err = file.Result(); err != nil {
		return nil, err
	}
	return &m.Result, m.validate(path, text)
}

func parse(name string, text []byte) (*yamldoc.Editor, error) {
	document, fault := yamldoc.NewEditor(text, limit)
	if fault == nil && document.Root.Kind != yaml.MappingNode {
		fault = &yamldoc.Fault{Line: document.Root.Line, Message: `must be a set of "key: value" fields`}
	}
	if fault != nil {
		return nil, errors.New(inventory.Problem{File: name, Line: fault.Line, Message: fault.Message}.String())
	}
	return document, nil
}

func (m *merger) rack(found *yaml.Node) error {
	ours, theirs := get(m.file.Root, "machines"), get(found, "machines")
	if ours != nil && !yamldoc.IsNull(ours) && ours.Kind != yaml.SequenceNode {
		return fmt.Errorf("line %d: machines must be a list, with a dash before each item", ours.Line)
	}
	for _, machine := range items(theirs) {
		addr, _ := netip.ParseAddr(text(get(machine, "address")))
		m.addresses = append(m.addresses, addr)
	}
	added, err := m.machines(items(ours), items(theirs), get(found, "groups"))
	if err != nil {
		return err
	}
	if theirs != nil {
		theirs.Content = added
	}
	m.sections(m.file.Root, found, "")
	return nil
}

// sections adds what the file lacks, and leaves alone what it has.
func (m *merger) sections(ours, theirs *yaml.Node, parent string) {
	var absent []*yaml.Node
	for _, p := range pairs(theirs) {
		path, own := yamldoc.Key(parent, p.Key), get(ours, p.Key)
		switch {
		case isEmpty(p.Value) && (own != nil || parent != "groups"), parent == "network" && p.Key != "subnets":
		case own == nil && parent == "" && path != "groups" && isPlaceholder(p.Value):
		case own == nil || yamldoc.IsNull(own) && parent != "groups":
			if own == nil {
				absent = append(absent, keyOf(theirs, p.Key), p.Value)
			} else {
				m.file.Replace(own, p.Value)
			}
			if path != "machines" {
				m.Sections = append(m.Sections, path)
			}
		case parent == "groups":
			e := entry{merger: m, owner: path, fixed: "a group that exists is left as it is"}
			e.compare(own, p.Value, nil, "")
		case path == "machines":
			m.file.Extend(own, p.Value.Content...)
		case path == "network.subnets" && own.Kind == yaml.SequenceNode:
			m.subnets(own, p.Value)
		case (path == "groups" || path == "network") && own.Kind == yaml.MappingNode:
			m.sections(own, p.Value, path)
		}
	}
	m.file.Extend(ours, absent...)
}

// subnets adds those that have a found machine or a pool. Any other is a placeholder, or of no use to this rack.
func (m *merger) subnets(ours, theirs *yaml.Node) {
	var absent []*yaml.Node
	for _, subnet := range items(theirs) {
		cidr := prefixOf(subnet)
		used := slices.ContainsFunc(m.addresses, cidr.Contains) || cidr.IsValid() && get(subnet, "pool") != nil
		if used && !slices.ContainsFunc(items(ours), func(own *yaml.Node) bool { return prefixOf(own).Overlaps(cidr) }) {
			absent, m.Sections = append(absent, subnet), append(m.Sections, "subnet "+cidr.String())
		}
	}
	m.file.Extend(ours, absent...)
}

// gap matches the message of a field that is still to be filled in.
var gap = regexp.MustCompile(`^(is required|needs )`)

// validate refuses the merged text if it has an error that the original lacks, other than a gap.
func (m *merger) validate(path string, original []byte) error {
	if slices.Equal(original, m.Text) {
		return nil
	}
	rules := rackfile.RulesWith(m.Checks)
	rules.SecretsOptional = true
	_, before := rules.ParseUncapped(path, original)
	known := map[[2]string]bool{}
	for _, p := range before {
		known[essence(p)] = true
	}
	file, after := rules.ParseUncapped(path, m.Text)
	var added inventory.Problems
	for _, p := range file.Rack.MachineNames().In(slices.DeleteFunc(after, func(p inventory.Problem) bool {
		return p.Warning || known[essence(p)]
	})...) {
		if gap.MatchString(p.Message) {
			m.Gaps = append(m.Gaps, p)
		} else {
			p.File, p.Line = "", 0 // Nobody will see that text.
			added = append(added, p)
		}
	}
	if len(added) > 0 {
		return fmt.Errorf("the result would not be valid:\n%w", added.Capped())
	}
	return nil
}

// essence leaves out what a merge changes in an old problem: its line, and how many machines share it.
func essence(p inventory.Problem) [2]string {
	message, _, _ := strings.Cut(p.Message, " (likewise for ")
	return [2]string{p.Path, message}
}
