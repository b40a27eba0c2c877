package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Clue is a part of an [Identity].
type Clue string

// The clues, from the strongest.
const (
	ByMAC        Clue = "MAC"
	BySerial     Clue = "serial"
	ByBMC        Clue = "BMC address"
	BySwitchPort Clue = "switch port"
	ByName       Clue = "name"
)

var hardwareClues = []Clue{ByMAC, BySerial, ByBMC, BySwitchPort}

func (id Identity) keys(clue Clue) []string {
	var keys []string
	switch {
	case clue == ByMAC:
		keys = collect.Map(id.MACs, MAC.String)
	case clue == BySerial && IsDistinctiveSerial(id.Serial):
		keys = []string{strings.ToLower(id.Serial)}
	case clue == ByBMC:
		keys = collect.Map(id.BMCs, BMCHost)
	case clue == BySwitchPort:
		keys = collect.Map(id.SwitchPorts, SwitchPort.Key)
	case clue == ByName:
		keys = []string{id.Name}
	}
	return collect.Without(keys, "")
}

func (id Identity) shares(clue Clue, other Identity) bool {
	switch clue {
	case ByBMC:
		return overlap(id.BMCs, other.BMCs, SameBMC)
	case BySwitchPort:
		return overlap(id.SwitchPorts, other.SwitchPorts, SwitchPort.Same)
	}
	return overlap(id.keys(clue), other.keys(clue), strings.EqualFold)
}

func overlap[T any](these, those []T, same func(T, T) bool) bool {
	return slices.ContainsFunc(these, func(a T) bool { return slices.ContainsFunc(those, func(b T) bool { return same(a, b) }) })
}

// Conflicts lists the clues to the hardware that both have, and in which they share nothing.
func (id Identity) Conflicts(other Identity) []Clue {
	return collect.Filter(hardwareClues, func(clue Clue) bool {
		return len(id.keys(clue)) > 0 && len(other.keys(clue)) > 0 && !id.shares(clue, other)
	})
}

// Matcher finds the entry that describes a machine.
type Matcher struct {
	entries []Identity
	byKey   map[[2]string][]int
}

// NewMatcher indexes the entries.
func NewMatcher(entries []Identity) Matcher {
	m := Matcher{entries, map[[2]string][]int{}}
	for i, entry := range entries {
		for _, clue := range append(hardwareClues, ByName) {
			for _, key := range entry.keys(clue) {
				at := [2]string{string(clue), key}
				m.byKey[at] = append(m.byKey[at], i)
			}
		}
	}
	return m
}

// Match returns the index of the machine's entry and the strongest clue to it, which is empty if there is no entry.
// A name that is made up counts only where the hardware matches nothing. It is an error if the clues leave two entries.
func (m Matcher) Match(machine Identity, nameMadeUp bool) (entry int, by Clue, err error) {
	var candidates []int
	for _, clue := range append(hardwareClues, ByName) {
		var hits []int
		for _, key := range machine.keys(clue) {
			hits = append(hits, m.byKey[[2]string{string(clue), key}]...)
		}
		hits = collect.Filter(collect.Sorted(hits), func(i int) bool { return machine.shares(clue, m.entries[i]) })
		both := collect.Filter(candidates, func(i int) bool { return slices.Contains(hits, i) })
		switch {
		case len(hits) == 0, clue == ByName && nameMadeUp && by != "":
		case by == "":
			candidates, by = hits, clue
		case len(both) == 0:
			return 0, "", fmt.Errorf("has the %s of %s, but the %s of %s", by, m.entries[candidates[0]].Name, clue, m.entries[hits[0]].Name)
		case by == BySerial || by == ByBMC: // The machines of one chassis may share these, but never a NIC or a port.
			candidates = both
		}
	}
	switch len(candidates) {
	case 0:
		return 0, "", nil
	case 1:
		return candidates[0], by, nil
	}
	return 0, "", fmt.Errorf("matches both %s and %s by %s", m.entries[candidates[0]].Name, m.entries[candidates[1]].Name, by)
}
