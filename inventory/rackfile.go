package inventory

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"iter"
	"path/filepath"
	"slices"
	"sync"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// MaxRackBytes is the most that a rack file may be.
const MaxRackBytes = 48 << 20

// RackFile is a valid rack, and where in its file each field stands.
type RackFile struct {
	Rack *Rack
	// Warnings are about what is allowed, but probably not meant.
	Warnings Problems
	// Consent is the caller's to set, before the file is planned or applied.
	Consent Consent

	path      string
	lines     yamldoc.Lines
	passwords Passwords
	// given has the BMC passwords as the file gives them, by the path of their level.
	given map[string]string
}

// Check adds rules that its caller knows and this package does not. The rack
// may have other faults. In a problem with no File, Line counts from the field
// at Path, as the lines of an inline snippet do.
type Check func(*Rack) []Problem

// Rules are what a rack file is held to as it is read. Package rackfile has those of this release.
type Rules struct {
	// Validate is given the paths of the fields that are empty because they could not be read.
	Validate func(r *Rack, unread map[string]bool) Problems
	Checks   []Check
	// Excuse, if set, picks those of a file's faults that are only warnings. It is called only if there are faults.
	Excuse func(*RackFile) func(Problem) bool
	// SecretsOptional lets a password's variable or file be missing. Such a rack is not fit to be applied.
	SecretsOptional bool
	// Kept has, at the same index, the machine that each null among the text's machines stands for. It
	// spares an edit from writing out and reading back all that it leaves alone. Their registries may be changed.
	Kept []Machine
}

// Read reads a rack file. If it has faults, the error is a [Problems] with as many of them as [Problems.Capped] keeps.
func (rules Rules) Read(path string) (*RackFile, error) {
	text, err := fileutil.ReadAtMost(path, MaxRackBytes+1)
	if err != nil {
		return nil, err
	}
	return rules.Parse(path, text)
}

// Parse is [Rules.Read] for a file's text. If path is empty, it reads nothing from the disk.
func (rules Rules) Parse(path string, text []byte) (*RackFile, error) {
	f, problems := rules.ParseUncapped(path, text)
	problems = f.Rack.MachineNames().In(problems.Capped()...)
	if problems.Errors() > 0 {
		return nil, problems
	}
	f.Warnings = problems
	return f, nil
}

// parsing lets one rack be read at a time, so that the memory of several does not add up.
var parsing sync.Mutex

// ParseUncapped returns every problem, with machines still called by their indexes. If any is an error, the file may be incomplete.
func (rules Rules) ParseUncapped(path string, text []byte) (*RackFile, Problems) {
	f := &RackFile{Rack: new(Rack), path: path}
	if len(text) > MaxRackBytes {
		return f, Problems{{File: path, Message: fmt.Sprintf("a rack file may be at most %d MiB", MaxRackBytes>>20)}}
	}
	parsing.Lock()
	defer parsing.Unlock()
	lines, faults := yamldoc.Decode(text, f.Rack, rackLimits)
	f.lines = lines

	var problems Problems
	unread := map[string]bool{}
	for _, fault := range faults {
		fault = discreet(fault, text)
		problems = append(problems, Problem{File: path, Line: fault.Line, Path: fault.Path, Message: fault.Message})
		unread[fault.Path] = true
	}

	if lines == nil {
		return f, problems.Sorted(f.path)
	}
	if tooLarge := append(rules.fillInKept(f.Rack, text), f.Rack.Oversize()...); len(tooLarge) > 0 {
		return f, append(problems, f.located(tooLarge)...).Sorted(f.path)
	}

	f.Rack.applyDefaults()
	broken := f.readSecrets(rules.SecretsOptional)
	f.Rack.Settle()
	broken = slices.Concat(broken, rules.Validate(f.Rack, unread), f.check(rules.Checks))
	// A field that could not be read has been reported, and is not also missing.
	broken = slices.DeleteFunc(broken, func(p Problem) bool { return p.File == "" && yamldoc.Within(unread, p.Path) })
	// Where the checks have given up, a new fault may be among those that they missed.
	if count := broken.Errors(); rules.Excuse != nil && count > 0 && count < yamldoc.MaxErrors {
		excused := rules.Excuse(f)
		for i, p := range broken {
			broken[i].Warning = p.Warning || excused(p)
		}
	}
	return f, append(problems, f.located(broken)...).Sorted(f.path)
}

// fillInKept holds the result to the limits of a file, so that its export can be applied.
func (rules Rules) fillInKept(r *Rack, text []byte) (tooLarge Problems) {
	if len(rules.Kept) == 0 {
		return nil
	}
	size := yamldoc.SizeOfJSON(text)
	for i, m := range rules.Kept {
		if m.Name == "" {
			continue
		}
		if m.BMC != nil {
			m.BMC = new(*m.BMC)
		}
		r.Machines[i] = m
		size = size.Plus(yamldoc.SizeWritten(&r.Machines[i]))
		size.Values-- // That of the null.
	}
	if excess := size.Excess(rackLimits.Size); excess != "" {
		tooLarge.Addf("", "the rack would have %s", excess)
	}
	return tooLarge
}

// Path returns where the file was read from. It is empty for a rack that came through the API.
func (f *RackFile) Path() string { return f.path }

// Digest changes when the rack does, or a password that came with it.
func (f *RackFile) Digest() string { return DigestOf(f.WithPasswords()) }

// check lets the checks read the files beside the rack file, and keeps what they read.
func (f *RackFile) check(checks []Check) (problems Problems) {
	r := f.Rack
	r.gathering = &fileSet{byPath: &r.Files, digests: map[Snippet]hash.Hash{}}
	if f.path != "" {
		r.gathering.base = filepath.Dir(f.path)
		problems = r.gathering.shadowed()
	}
	for _, check := range checks {
		problems = append(problems, check(r)...)
	}
	r.digests = map[Snippet]string{}
	for snippet, digest := range r.gathering.digests {
		r.digests[snippet] = hex.EncodeToString(digest.Sum(nil)[:8])
	}
	r.gathering = nil
	return problems
}

// shadowed refuses a file that differs between the rack and the disk, since either may be the one that is meant.
func (s *fileSet) shadowed() (problems Problems) {
	for name, carried := range collect.InOrder(*s.byPath) {
		if onDisk, err := OpenDirectory(s.base).Read(name); err == nil && carried.Link == "" && !bytes.Equal(onDisk, carried.Content()) {
			problems.Addf("files."+name, "differs from the file %s; remove this entry to use that file, or remove the file", name)
		}
	}
	return problems
}

// Locate points problems that only name a path at the file's lines, in their order, and names their machines.
func (f *RackFile) Locate(problems Problems) Problems {
	return cmp.Or(f.Rack, new(Rack)).MachineNames().In(f.located(problems).Sorted(f.path).Capped()...)
}

func (f *RackFile) located(problems Problems) Problems {
	for i := range problems {
		if p := &problems[i]; p.File == "" {
			p.File, p.Line = f.path, f.lines.Of(p.Path)+p.Line
		} else if f.path != "" && !filepath.IsAbs(p.File) {
			p.File = filepath.Join(filepath.Dir(f.path), p.File)
		}
	}
	return problems
}

// DigestOf returns a short hash of a value's JSON, for telling whether the value has changed.
func DigestOf(value any) string {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(value)
	return hex.EncodeToString(digest.Sum(nil)[:8])
}

// MachinePath returns the path in a rack file of the machine at an index.
func MachinePath(i int) string { return yamldoc.Item("machines", i) }

// Levels yields the rack's settings, each group's and each machine's own, with
// the path, ending in a dot, below which they stand in the file.
func (r *Rack) Levels() iter.Seq2[string, Settings] {
	return func(yield func(string, Settings) bool) {
		more := yield("", r.Settings)
		for name, group := range collect.InOrder(r.Groups) {
			more = more && yield("groups."+name+".", group.Settings)
		}
		for i, m := range r.Machines {
			more = more && yield(MachinePath(i)+".", m.Settings)
		}
	}
}
