package yamldoc

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

const (
	// MaxListed is how many problems are shown at once.
	MaxListed = 100
	// MaxErrors is where a reader gives up. It is far more than are shown, since a
	// stored rack's own faults must all be known to tell a new one from them.
	MaxErrors = 10_000

	maxQuotedBytes = 2000
)

// Sprintf is [fmt.Sprintf] for a message that quotes its input, and cuts long texts short.
func Sprintf(format string, args ...any) string {
	args = slices.Clone(args)
	for i, arg := range args {
		var text string
		if err, isError := arg.(error); isError {
			text = err.Error()
		} else if v := reflect.ValueOf(arg); v.Kind() == reflect.String {
			text = v.String()
		}
		if len(text) > maxQuotedBytes {
			args[i] = strings.ToValidUTF8(text[:maxQuotedBytes], "") + "…"
		}
	}
	return fmt.Sprintf(format, args...)
}

// Describe names a node in a message: a scalar by its text, and any other by its kind.
func Describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "a set of fields"
	case yaml.SequenceNode:
		return "a list"
	}
	return fmt.Sprintf("%.40q", n.Value)
}

const maxSuggested = 100

// Suggest names the word that was probably meant, or else all of them.
func Suggest(typo string, names []string) string {
	if best := Closest(typo, names); best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	if len(names) > maxSuggested {
		return fmt.Sprintf("none of the %d known names is similar", len(names))
	}
	return "the choices are " + strings.Join(names, ", ")
}

var wordBreaks = strings.NewReplacer("_", "", "-", "")

// Closest returns the name that was probably meant, if any was. It overlooks case
// and word breaks, so a flag's name finds its field, and Ignition's spelling finds Butane's.
func Closest(typo string, names []string) string {
	typo = wordBreaks.Replace(strings.ToLower(typo))
	length := utf8.RuneCountInString(typo)
	best, bestDistance := "", min(3, length)
	for _, name := range names {
		bare := wordBreaks.Replace(name)
		if longer := length - utf8.RuneCountInString(bare); max(longer, -longer) >= bestDistance {
			continue
		}
		if distance := levenshtein.ComputeDistance(typo, strings.ToLower(bare)); distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	return best
}
