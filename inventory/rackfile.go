package inventory

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/pilotlight/pilotlight/inventory/bounded"
	"github.com/pilotlight/pilotlight/inventory/internal/yamldoc"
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
	passwords passwords
}

// Check adds rules that its caller knows and this package does not. The rack
// may have other faults. In a problem with no File, Line counts from the field
// at Path, as the lines of an inline snippet do.
type Check func(*Rack) []Problem

// ReadRackFile reads and validates a rack file. If it has faults, the error is
// a [Problems] with as many of them as [Problems.Capped] keeps.
func ReadRackFile(path string, checks ...Check) (*RackFile, error) {
	return readExcusing(path, nil, checks)
}

func readExcusing(path string, excuse excuse, checks []Check) (*RackFile, error) {
	text, err := readAtMost(path, MaxRackBytes+1)
	if err != nil {
		return nil, err
	}
	return parseExcusing(path, text, excuse, checks)
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// ParseRack is [ReadRackFile] for YAML or JSON that stands alone: it reads nothing from the disk.
func ParseRack(text []byte, checks ...Check) (*RackFile, error) {
	return parseRackFile("", text, checks...)
}

func parseRackFile(path string, text []byte, checks ...Check) (*RackFile, error) {
	return parseExcusing(path, text, nil, checks)
}

func parseExcusing(path string, text []byte, excuse excuse, checks []Check) (*RackFile, error) {
	f, problems := parseUncapped(path, text, excuse, checks)
	if problems.Errors() > 0 {
		return nil, problems.Capped()
	}
	f.Warnings = problems.Capped()
	return f, nil
}

// parsing lets one rack be read at a time, so that the memory of several does not add up.
var parsing sync.Mutex

// parseUncapped returns a file that is of use only if no problem is an error.
func parseUncapped(path string, text []byte, excuse excuse, checks []Check) (*RackFile, Problems) {
	if len(text) > MaxRackBytes {
		return nil, Problems{{File: path, Message: fmt.Sprintf("a rack file may be at most %d MiB", MaxRackBytes>>20)}}
	}
	parsing.Lock()
	defer parsing.Unlock()
	f := &RackFile{Rack: new(Rack), path: path}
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
		return nil, f.sorted(problems)
	}
	if tooLarge := f.Rack.oversize(); len(tooLarge) > 0 {
		return nil, f.sorted(append(problems, f.located(tooLarge)...))
	}

	f.Rack.applyDefaults()
	broken := f.takePasswords()
	f.Rack.settle()
	broken = slices.Concat(broken, f.Rack.validate(unread), f.check(checks))
	// A field that could not be read has been reported, and is not also missing.
	broken = slices.DeleteFunc(broken, func(p Problem) bool { return p.File == "" && within(unread, p.Path) })
	// Where the checks have given up, a new fault may be among those that they missed.
	if count := broken.Errors(); excuse != nil && count > 0 && count < bounded.MaxErrors {
		excused := excuse(f)
		for i, p := range broken {
			broken[i].Warning = p.Warning || excused(p)
		}
	}
	return f, f.sorted(append(problems, f.located(broken)...))
}

// digest changes when the rack does, or a password that came with it.
func (f *RackFile) digest() string { return digestOf(f.WithPasswords()) }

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
	for name, carried := range inOrder(*s.byPath) {
		if onDisk, err := OpenDirectory(s.base).Read(name); err == nil && carried.Link == "" && !bytes.Equal(onDisk, carried.Content()) {
			problems.addf("files."+name, "differs from the file %s; remove this entry to use that file, or remove the file", name)
		}
	}
	return problems
}

// within reports whether path is one of paths, or below one.
func within(paths map[string]bool, path string) bool {
	for !paths[path] && path != "" {
		path = yamldoc.Parent(path)
	}
	return paths[path]
}

// Locate points problems that only name a path at the file's lines, in their order.
func (f *RackFile) Locate(problems Problems) Problems { return f.sorted(f.located(problems)).Capped() }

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

// sorted puts the rack file before its snippets, and says each thing once.
func (f *RackFile) sorted(problems Problems) Problems {
	other := func(p Problem) string {
		if p.File == f.path {
			return ""
		}
		return p.File
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Or(cmp.Compare(other(a), other(b)), a.Line-b.Line) })
	said := map[Problem]bool{}
	return slices.DeleteFunc(problems, func(p Problem) bool {
		repeat := said[p]
		said[p] = true
		return repeat
	})
}
