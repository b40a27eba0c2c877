// Package butane translates Butane configs of the flatcar variant, versions
// 1.0.0 and 1.1.0, into Ignition configs.
//
// Butane is Ignition's schema in snake_case YAML with a few keys of its own, so
// the YAML is decoded straight into Ignition's types, and only those few keys,
// the sugar, are described here.
package butane

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"
	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// Files are the local files that a config may include. Names are clean,
// slash-separated and relative, and never begin with a ".." element; "." is the
// directory itself.
type Files interface {
	Read(name string) ([]byte, error)
	// Tree returns every file and symbolic link below a directory, by its path relative to it.
	Tree(name string) (map[string]inventory.File, error)
}

// Result is the outcome of a translation.
type Result struct {
	// JSON is the Ignition config on one line, in the spec version that belongs
	// to the Butane version. It is nil if any finding is an error.
	JSON []byte
	// Lines returns the source line of an Ignition path such as
	// "storage.files[2].path", or of its nearest known parent. What a tree or a
	// mount unit generated has the line that asked for it. Lines is never nil.
	Lines func(path string) int
	// Findings holds all errors and warnings, in line order.
	Findings []Finding
}

// Finding is an error or a warning. It has no File, and its Path is in Butane's
// spelling, such as storage.disks[0].partitions[0].size_mib.
type Finding struct {
	inventory.Problem
	// Ignored marks a warning that something written has no effect, or not the one meant.
	Ignored bool
}

// Translate turns a Butane config into an Ignition config. If files is nil,
// every local reference is an error.
func Translate(text []byte, files Files) Result { return Parse(text, files).Translate() }

// Parsed is a config that has been read, with all that it includes. The slow part of its translation is still to do.
type Parsed struct {
	t    translator
	root *origin
	// config is nil if the text is no config, or is over a limit.
	config *types.Config
}

// Parse is the part of [Translate] that reads files.
func Parse(text []byte, files Files) *Parsed {
	p := &Parsed{t: translator{files: files}, root: &origin{}}
	if document := p.t.parse(text); document != nil {
		p.root.line = document.Line
		p.config = p.t.decodeConfig(document, p.root)
	}
	return p
}

// Size counts aliases and included files too.
func (p *Parsed) Size() yamldoc.Size {
	if p.t.exhausted {
		return Limit
	}
	return p.t.spent
}

// Translate may be called only once.
func (p *Parsed) Translate() Result {
	t := &p.t
	var encoded []byte
	if p.config != nil {
		encoded = t.translate(p.config, p.root)
	}
	if slices.ContainsFunc(t.findings, func(f Finding) bool { return !f.Warning }) {
		encoded = nil
	}
	slices.SortFunc(t.findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
	})
	return Result{JSON: encoded, Lines: p.root.lineOf, Findings: slices.Compact(t.findings)}
}

type translator struct {
	files    Files
	version  version
	findings []Finding
	spent    yamldoc.Size
	// exhausted is true once a limit has been reported.
	exhausted bool
	// embeddings are slow, so they wait until all that the config includes is known to fit.
	embeddings []func()
	mounts     []mount
	// noBreakLines have a no-break space, which YAML takes for a letter.
	noBreakLines map[int]bool
}

// parse returns the first YAML document, or nil if there is none within the limits.
func (t *translator) parse(raw []byte) (root *yaml.Node) {
	if len(raw) > maxInput {
		t.errorf(&origin{}, "the file is larger than %d MiB; %s", maxInput>>20, sizeAdvice)
		return nil
	}
	text, fault := yamldoc.Text(raw)
	if fault != nil {
		t.errorf(&origin{line: fault.Line}, "%s", fault.Message)
		return nil
	}
	t.noBreakLines = map[int]bool{}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if syntax, _, _ := bytes.Cut(line, []byte("#")); bytes.ContainsRune(syntax, '\u00a0') {
			t.noBreakLines[number] = true
		}
	}
	for document, fault := range yamldoc.Documents(text, Limit) {
		at := &origin{line: document.Line}
		empty := fault == nil && yamldoc.IsNull(document.Root)
		if root == nil && empty {
			break
		}
		switch {
		case empty: // A stray "---".
		case root != nil:
			t.report(ignored, at, "only the first YAML document is read, and this is outside it; join the two or remove this one")
			return root
		case fault != nil:
			t.errorf(at, "%s", fault.Message)
			t.exhausted = fault.OverLimit
			return nil
		default:
			root, t.spent = document.Root, document.Size
		}
	}
	if root == nil {
		t.errorf(&origin{}, "the file is empty; %s", headerAdvice)
	}
	return root
}

// decodeConfig returns nil if the document is no config, or is over a limit.
func (t *translator) decodeConfig(document *yaml.Node, root *origin) *types.Config {
	if document.Kind != yaml.MappingNode {
		t.errorf(root, "the file holds %s, not a Butane config; %s", yamldoc.Describe(document), headerAdvice)
		return nil
	}
	t.version = t.readHeader(document, root)

	// Spec 3.4.0 only adds fields to 3.3.0, so its types can carry either.
	var config types.Config
	t.decode(document, reflect.ValueOf(&config).Elem(), root)
	config.Ignition.Version = t.version.ignition
	root.child("ignition").adopt("version", root.child("version"))
	t.addMountUnits(&config.Systemd, root)
	if t.exhausted {
		return nil
	}
	return &config
}

func (t *translator) translate(config *types.Config, root *origin) []byte {
	if err := CheckEntries(*config); err != nil {
		t.errorf(root.child("storage"), "%v", err)
		return nil
	}
	for _, embed := range t.embeddings {
		embed()
	}

	encoded := encode(*config)
	if len(encoded) > maxOutput {
		t.errorf(root, "the Ignition config is larger than %d MiB; %s", maxOutput>>20, sizeAdvice)
		return nil
	}
	t.validate(*config, encoded, root)
	return encoded
}

type severity int

const (
	fatal severity = iota
	ignored
	harmless
)

func (t *translator) report(s severity, at *origin, format string, args ...any) {
	problem := inventory.Problem{Line: at.line, Path: at.path, Message: yamldoc.Sprintf(format, args...), Warning: s != fatal}
	if t.noBreakLines[at.line] && !strings.Contains(problem.Message, "no-break") {
		problem.Message = "the line has a no-break space, which YAML does not take for a space: " + problem.Message
	}
	t.findings = append(t.findings, Finding{problem, s == ignored})
}

func (t *translator) errorf(at *origin, format string, args ...any) {
	t.report(fatal, at, format, args...)
}
