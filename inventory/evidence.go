package inventory

import (
	"slices"
	"strings"
)

// placeholders are what boards report when their maker set no serial.
var placeholders = []string{
	"to be filled by o.e.m.", "default string", "not specified", "not applicable", "not available", "system serial number",
	"chassis serial number", "unknown", "none", "n/a", "0123456789", "1234567890", "123456789",
}

// telling reports whether a chassis serial could tell one machine from another.
func telling(serial string) bool {
	serial = strings.ToLower(strings.TrimSpace(serial))
	return len(strings.Trim(serial, "0. ")) >= 3 && !slices.Contains(placeholders, serial)
}

func (v *validator) serial(path, serial string) {
	if serial != "" && !telling(serial) {
		v.addf(path, "%q is a placeholder that many machines share; remove it, and pin disk.serial instead", serial)
	}
}

// vouches reports whether the machine has reported something that the rack file
// pins, and that an impostor could not have read off the network.
func (m Machine) vouches(state State) bool {
	chassis := m.Serial != "" && state.Hardware != nil && strings.EqualFold(strings.TrimSpace(m.Serial), state.Hardware.Serial)
	return chassis || state.Installation != nil && m.Disk.vouches(state.Installation.Disk)
}
