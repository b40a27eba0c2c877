package rackfile

import (
	"fmt"
	"strings"
)

// A fault in a group shows with each of its machines, in words that name the machine. It is reported with the first alone.

// repeat is a problem at an index of the validator's list, and the machines that have it.
type repeat struct {
	index, lastMachine, others int
}

// Addf is [inventory.Problems.Addf], but once for all machines that inherit the fault.
func (v *validator) Addf(path, format string, args ...any) {
	v.once(inheritedKey(path, format), func() { v.Problems.Addf(path, format, args...) })
}

// Warnf does the same for a warning.
func (v *validator) Warnf(path, format string, args ...any) {
	v.once(inheritedKey(path, format), func() { v.Problems.Warnf(path, format, args...) })
}

func inheritedKey(path, format string) string {
	if strings.HasPrefix(path, "machines[") {
		return ""
	}
	return path + " " + format
}

// once calls report, unless an earlier machine had a problem with that key.
func (v *validator) once(key string, report func()) {
	first, known := v.repeats[key], len(v.Problems)
	switch {
	case key == "" || v.current == noMachine:
		report()
	case first == nil:
		if report(); len(v.Problems) > known {
			v.repeats[key] = &repeat{index: known, lastMachine: v.current}
		}
	case first.lastMachine != v.current:
		first.lastMachine = v.current
		first.others++
	}
}

const (
	noMachine = -1
	likewise  = " (likewise for "
)

// countRepeats ends the checks of machines.
func (v *validator) countRepeats() {
	v.current = noMachine
	for _, r := range v.repeats {
		if r.others > 0 {
			v.Problems[r.index].Message += fmt.Sprintf("%s%d more machine(s))", likewise, r.others)
		}
	}
}
