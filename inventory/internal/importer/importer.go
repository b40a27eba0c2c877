// Package importer drafts a rack file from other tools' inventories.
//
// A reader for each format lists hosts. These are joined and made machines, the
// gaps are closed by guesses, and the rack is laid out as a tree in which every value
// knows its place in the source. What only the rack file's own rules can judge
// is passed on as it stands, so that those rules are written once.
package importer

import (
	"regexp"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/hosts"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// The limits.
const (
	// MaxBytes is the most that a file may be.
	MaxBytes    = 4 << 20
	maxLines    = 200_000
	maxMachines = 10_000
	maxSubnets  = 1_000
)

// sizeLimit is for the values in the source, and again for those in the draft.
var sizeLimit = yamldoc.Size{Values: 200_000, Bytes: MaxBytes}

type (
	place = hosts.Place
	value = hosts.Value
)

// File is a source's name and content.
type File struct {
	Name    string
	Content []byte
}

// report gathers what there is to say about the sources.
type report struct {
	faults, dropped inventory.Problems
	// file is the one being read.
	file string
	// strict has the files that people edit, in which a value that cannot be read refuses the file. So does an entry that
	// the rules refuse, unless the file is false here for being a program's export. In any other file, the entry is skipped.
	strict map[string]bool
	// values counts the cells of the sources so far, and the items of lists in them.
	values int
}

func (r *report) place(line int, path string) place {
	return place{File: r.file, Line: line, Path: path}
}

// count adds values before they are read, and reports whether they fit.
func (r *report) count(values int, at place) bool {
	r.values += values
	if r.values > sizeLimit.Values {
		r.faults = inventory.Problems{at.Problemf("the source has more than %d values; import it in parts", sizeLimit.Values)}
	}
	return r.values <= sizeLimit.Values
}

func (r *report) faultf(at place, format string, args ...any) {
	r.faults = append(r.faults, at.Problemf(format, args...))
}

// dropf must not be given a value that may be a secret.
func (r *report) dropf(at place, format string, args ...any) {
	r.dropped = append(r.dropped, at.Problemf(format, args...))
}

// FromFiles drafts a rack file, or lists the files' faults. An empty format is detected.
func FromFiles(files []File, format string, validate Validator) (*Draft, inventory.Problems) {
	return settle(validate, func(r *rack) {
		for _, file := range files {
			r.file = file.Name
			r.read(file.Content, format, len(files) == 1)
		}
		r.resolveBMCs()
	})
}

// FromHosts is [FromFiles] for hosts that the caller has read.
func FromHosts(found []hosts.Host, skipped inventory.Problems, validate Validator) (*Draft, inventory.Problems) {
	return settle(validate, func(r *rack) {
		r.dropped = append(r.dropped, skipped...)
		for _, h := range found {
			r.add(h)
		}
	})
}

const formats = "csv, dnsmasq, dhcpd, kea, tinkerbell, metal3 or furyctl"

func (r *rack) read(content []byte, format string, alone bool) {
	whole := r.place(0, "")
	text, err := decode(content)
	if err != nil {
		r.faultf(whole, "%v", err)
		return
	}
	if format == "" {
		format = detect(plain(text))
	}
	switch format {
	case "csv":
		r.readCSV(plain(text))
	case "dnsmasq":
		r.readDnsmasq(plain(text))
	case "dhcpd":
		r.readDhcpd(plain(text))
	case "kea":
		r.readKea(plain(text))
	case "tinkerbell", "metal3":
		r.readObjects(text)
	case "furyctl":
		if r.strict[r.file] = true; alone {
			r.readFuryctl(text)
		} else {
			r.faultf(whole, "a furyctl.yaml describes a whole rack; import it alone")
		}
	default:
		r.faultf(whole, "there is no format %q; use %s", format, formats)
	}
}

// marks are tried in order. The reader of objects also names any other YAML or JSON.
var marks = []struct {
	format  string
	pattern *regexp.Regexp
}{
	{"kea", regexp.MustCompile(`"Dhcp[46]"\s*:`)},
	{"furyctl", regexp.MustCompile(`kfd\.sighup\.io/|kind["']?\s*:\s*["']?(Immutable|Rack)\b`)},
	{"metal3", regexp.MustCompile(`(?m)^[\s{]*["']?(apiVersion|kind)["']?\s*:|\A[\s[]*\{`)},
	{"dnsmasq", regexp.MustCompile(`(?im)^\s*dhcp-(host|hostsfile|hostsdir|range)\s*=`)},
	{"dhcpd", regexp.MustCompile(`(?im)^\s*(host\s+\S+|subnet\s+\S+\s+netmask\s+\S+|group)\s*\{|hardware\s+ethernet\s+\S+\s*;`)},
}

var hostsfileMark = regexp.MustCompile(`(?im)(^|,)((set|tag|id):|(infinite|ignore|\d+[mhdw])(,|$))`)

func detect(text string) string {
	for _, mark := range marks {
		if mark.pattern.MatchString(text[:min(len(text), maxDetectedBytes)]) {
			return mark.format
		}
	}
	// A comment above a hosts file's lines may read like a header.
	h := findHeader(text)
	weakHeader := h.score == 0 || strings.HasPrefix(h.cells[0], "#") && (h.score == 1 || hostsfileMark.MatchString(text))
	if weakHeader && isHostsfile(text) {
		return "dnsmasq"
	}
	return "csv"
}
