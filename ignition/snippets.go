package ignition

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"sync"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/ignition/internal/butane"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// Translate turns the Butane file called name into Ignition, which is nil if
// any problem is more than a warning. Local files are below filesDir, if that is set.
func Translate(name string, text []byte, filesDir string) ([]byte, inventory.Problems) {
	var files butane.Files
	if filesDir != "" {
		files = new(inventory.OpenDirectory(filesDir))
	}
	result := butane.Translate(text, files)
	var problems inventory.Problems
	for _, f := range result.Findings {
		f.File = name
		problems = append(problems, f.Problem)
	}
	return result.JSON, problems.Capped()
}

// citation is a snippet as a rack file lists it.
type citation struct {
	inventory.Snippet
	// field is "butane" or "ignition".
	field string
}

// citations yields each with its index in its own list. Raw Ignition comes last, and so wins.
func citations(s inventory.Settings) iter.Seq2[int, citation] {
	return func(yield func(int, citation) bool) {
		for i, snippet := range s.Butane {
			if !yield(i, citation{snippet, "butane"}) {
				return
			}
		}
		for i, snippet := range s.Ignition {
			if !yield(i, citation{snippet, "ignition"}) {
				return
			}
		}
	}
}

// snippet is a user's config, in our spec version, with the configs that it holds merged in.
type snippet struct {
	types.Config
	// lineOf returns the source line of an Ignition path, or 0.
	lineOf func(path string) int
	// problems have no File, and their lines and paths are the snippet's own.
	problems inventory.Problems
	// merged is the size of the configs that it holds, unpacked.
	merged yamldoc.Size
}

func (s *snippet) broken() bool { return s.problems.Errors() > 0 }

// source is a snippet that has been read and measured, which is quick.
type source struct {
	size yamldoc.Size
	// decode does its work once, and reads nothing of the rack's, so that many can run side by side.
	decode func() *snippet
}

// open returns an error only if the snippet cannot be had at all.
func open(rack *inventory.Rack, ref citation) (source, error) {
	text, dir, err := rack.Open(ref.Snippet)
	if err != nil {
		return source{}, err
	}
	if ref.field == "butane" {
		parsed := butane.Parse(text, dir)
		return source{parsed.Size(), sync.OnceValue(func() *snippet { return translate(parsed) })}, nil
	}
	// One that is over its own limit has a better message coming.
	size := yamldoc.SizeOfJSON(text)
	size = yamldoc.Size{Values: min(size.Values, butane.Limit.Values), Bytes: min(size.Bytes, butane.Limit.Bytes)}
	return source{size, sync.OnceValue(func() *snippet { return parse(text) })}, nil
}

// load merges in the configs that the snippet holds.
func (from source) load() *snippet {
	s := from.decode()
	if s.broken() {
		return s
	}
	var f flattener
	config, err := f.flatten(s.Config, 0)
	s.Config, s.merged = config, f.size
	if err != nil {
		s.problems = append(s.problems, inventory.Problem{Line: s.lineOf("ignition.config"), Path: "ignition.config", Message: err.Error()})
	}
	return s
}

// translate is stricter than Butane: what would be ignored at boot is an error now.
func translate(parsed *butane.Parsed) *snippet {
	result := parsed.Translate()
	s := &snippet{lineOf: result.Lines}
	for _, f := range result.Findings {
		f.Warning = f.Warning && !f.Ignored
		s.problems = append(s.problems, f.Problem)
	}
	// It has been validated, and each spec only adds to the one before.
	if err := json.Unmarshal(result.JSON, &s.Config); err != nil && !s.broken() {
		s.problems = append(s.problems, inventory.Problem{Message: err.Error()})
	}
	s.Ignition.Version = types.MaxVersion.String()
	return s
}

func parse(text []byte) *snippet {
	s := &snippet{lineOf: func(string) int { return 0 }}
	text = fileutil.Text(text)
	if err := butane.CheckIgnition(text); err != nil {
		s.problems = append(s.problems, inventory.Problem{Message: err.Error()})
		return s
	}
	config, found, err := v3_4.ParseCompatibleVersion(text)
	s.Config, s.lineOf = config, linesOfJSON(text)
	for _, entry := range found.Entries {
		p := inventory.Problem{Path: yamldoc.Sprintf("%s", pathOf(entry.Context.Path)), Message: yamldoc.Sprintf("%s", entry.Message)}
		p.Warning = !entry.Kind.IsFatal() && !strings.HasPrefix(strings.ToLower(entry.Message), "unused key")
		line, _ := entry.Marker.Start()
		p.Line = cmp.Or(int(line), s.lineOf(p.Path))
		s.problems = append(s.problems, p)
	}
	if err != nil && !s.broken() {
		s.problems = append(s.problems, inventory.Problem{Message: fmt.Sprintf("%v; it must be JSON of Ignition's spec 3.0.0 to %s",
			err, types.MaxVersion)})
	}
	return s
}

// snippetsOf merges a machine's snippets, each over the one before.
func snippetsOf(rack *inventory.Rack, m inventory.Machine) (types.Config, error) {
	merged := newConfig().Config
	for _, ref := range citations(rack.SettingsOf(m)) {
		from, err := open(rack, ref)
		if err != nil {
			return merged, fmt.Errorf("a snippet under %s: %w", ref.field, err)
		}
		s := from.load()
		if s.broken() { // It was sound when the rack was applied, by an older release.
			return merged, fmt.Errorf("a snippet under %s: %s", ref.field, s.problems.Capped().Error())
		}
		merged = v3_4.Merge(merged, s.Config)
	}
	return merged, nil
}
