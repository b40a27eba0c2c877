package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/pilotlight/pilotlight/inventory"
)

const maxLabel = 63

var (
	notInLabel = regexp.MustCompile(`[^a-z0-9]+`)
	fullName   = regexp.MustCompile(`^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.)+[a-z][-a-z0-9]*[a-z0-9]$`)
)

// dnsLabel returns the nearest lower-case DNS label, which may be empty.
func dnsLabel(text string) string {
	text = strings.ToLower(text)
	if inventory.IsLabel(text) {
		return text
	}
	unaccented := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFKD.String(text))
	label := strings.TrimLeft(notInLabel.ReplaceAllString(unaccented, "-"), "-")
	return strings.TrimRight(label[:min(len(label), maxLabel)], "-")
}

func hostText(n *node) string {
	if n == nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(n.text), ".")
}

// settleNames makes every name one label, and keeps full names as host names.
// If those all follow one pattern, it returns that for the rack instead.
func (r *rack) settleNames() *node {
	// owners has the full name behind each first label, or nothing if there are several.
	owners := map[string]string{}
	for _, m := range r.machines {
		m.name = cmp.Or(m.name, m.hostname)
		full := hostText(m.name)
		first, _, _ := strings.Cut(full, ".")
		if owner, taken := owners[first]; taken && owner != full {
			full = ""
		}
		owners[first] = full
	}

	patterns := map[string]bool{}
	var pattern string
	for i, m := range r.machines {
		m.settleName(i, owners)
		pattern = ""
		if domain, ok := strings.CutPrefix(hostText(m.hostname), m.name.text+"."); ok {
			pattern = "{name}." + domain
		}
		patterns[pattern] = true
	}
	if len(patterns) > 1 || pattern == "" {
		return nil
	}
	shared := word(pattern, r.machines[0].hostname.at)
	for _, m := range r.machines {
		m.hostname = nil
	}
	return shared
}

func (m *machine) settleName(index int, owners map[string]string) {
	given := hostText(m.name)
	name := given
	if fullName.MatchString(given) {
		m.hostname = cmp.Or(m.hostname, m.name)
		if first, _, _ := strings.Cut(given, "."); owners[first] == given {
			name = first
		}
	}
	switch label := dnsLabel(name); {
	case label == "" && len(m.macs) > 0:
		m.name = word("m-"+squash(m.macs[0].text), m.at).check("name this machine")
	case label == "":
		m.name = word(fmt.Sprintf("machine-%d", index+1), m.at).check("name this machine")
	case label != name:
		m.name = word(label, m.name.at).check(fmt.Sprintf("check the name, which is made from %q", given))
	default:
		m.name = word(label, m.name.at)
	}
	if host := hostText(m.hostname); host != m.name.text && (fullName.MatchString(host) || host != given) && host != "" {
		m.hostname = word(host, m.hostname.at)
	} else {
		m.hostname = nil
	}
}
