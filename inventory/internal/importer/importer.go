// Package importer drafts a rack file from another tool's inventory.
//
// A reader for each format fills in a rack. The gaps in that are then closed
// by guesses, and it is laid out as a tree in which every value knows its place
// in the source. What only the rack file's own rules can judge is passed on as
// it stands, so that those rules are written once.
package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// The limits.
const (
	// MaxBytes is the most that a source may be.
	MaxBytes    = 4 << 20
	maxLines    = 200_000
	maxMachines = 10_000
	maxSubnets  = 1_000
)

// sizeLimit is for the values in the source, and again for those in the draft.
var sizeLimit = yamldoc.Size{Values: 200_000, Bytes: MaxBytes}

// The formats.
const (
	formatCSV     = "csv"
	formatDnsmasq = "dnsmasq"
	formatFuryctl = "furyctl"
)

// Place is where something stands in the source. Path is a column's name, a
// directive or a YAML path.
type Place struct {
	Line int
	Path string
}

func (at Place) problemf(format string, args ...any) inventory.Problem {
	return inventory.Problem{Line: at.Line, Path: at.Path, Message: yamldoc.Sprintf(format, args...)}
}

// report gathers what there is to say about a source.
type report struct {
	faults, dropped inventory.Problems
	// values counts the cells of the source so far, and the items of lists in them.
	values int
}

// count adds values before they are read, and reports whether they fit.
func (r *report) count(values int, at Place) bool {
	r.values += values
	if r.values > sizeLimit.Values {
		r.faults = inventory.Problems{at.problemf("the source has more than %d values; import it in parts", sizeLimit.Values)}
	}
	return r.values <= sizeLimit.Values
}

func (r *report) faultf(at Place, format string, args ...any) {
	r.faults = append(r.faults, at.problemf(format, args...))
}

// dropf must not be given a value that may be a secret.
func (r *report) dropf(at Place, format string, args ...any) {
	r.dropped = append(r.dropped, at.problemf(format, args...))
}

// Read drafts a rack file, and lists the source's faults. An empty format is
// detected. The draft is nil if nothing could be read, and leaves out whatever has a fault.
func Read(source []byte, format string) (*Draft, inventory.Problems) {
	r := &rack{}
	if !r.read(source, format) {
		return nil, r.faults
	}
	root := r.tree()
	if root.values() > sizeLimit.Values {
		message := fmt.Sprintf("the rack file would have more than %d values; import the source in parts", sizeLimit.Values)
		return nil, inventory.Problems{{Message: message}}
	}
	return newDraft(root, &r.report), r.faults
}

func (r *rack) read(source []byte, format string) bool {
	text, err := decode(source)
	if err != nil {
		r.faultf(Place{}, "%v", err)
		return false
	}
	if strings.Count(text, "\n") > maxLines {
		r.faultf(Place{}, "has more than %d lines; import it in parts", maxLines)
		return false
	}
	if format == "" {
		format = detect(text)
	}
	switch format {
	case formatCSV:
		r.readCSV(plain(text))
	case formatDnsmasq:
		r.readDnsmasq(plain(text))
	case formatFuryctl:
		r.readFuryctl(text)
	case "":
		r.faultf(Place{}, "is neither a furyctl.yaml, nor dhcp-host lines, nor a CSV file with a header row such as name,mac,address,role")
	default:
		r.faultf(Place{}, "there is no format %q; use %s, %s or %s", format, formatCSV, formatDnsmasq, formatFuryctl)
	}
	switch {
	case r.values > sizeLimit.Values:
		return false
	case len(r.machines) > maxMachines:
		r.faultf(Place{}, "lists more than %d machines", maxMachines)
		return false
	case len(r.machines) == 0 && len(r.faults) == 0:
		r.faultf(Place{}, "lists no machine with a MAC address")
	}
	return len(r.machines) > 0 && r.planNetwork()
}

var (
	yamlMark      = regexp.MustCompile(`(?m)^[\s{]*["']?(apiVersion|kind)["']?\s*:|\A\s*\{`)
	dnsmasqMark   = regexp.MustCompile(`(?im)^\s*dhcp-(host|hostsfile|hostsdir|range)\s*=`)
	hostsfileMark = regexp.MustCompile(`(?im)(^|,)((set|tag|id):|(infinite|ignore|\d+[mhdw])(,|$))`)
)

func detect(text string) string {
	text = plain(text)
	switch {
	case yamlMark.MatchString(text):
		return formatFuryctl
	case dnsmasqMark.MatchString(text):
		return formatDnsmasq
	}
	// A comment above a hosts file's lines may read like a header.
	h := findHeader(text)
	weakHeader := h.score == 0 || strings.HasPrefix(h.cells[0], "#") && (h.score == 1 || hostsfileMark.MatchString(text))
	switch {
	case weakHeader && isHostsfile(text):
		return formatDnsmasq
	case h.score > 0:
		return formatCSV
	}
	return ""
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
