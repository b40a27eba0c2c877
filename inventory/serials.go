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

// IsDistinctiveSerial reports whether a chassis serial could tell one machine from another.
func IsDistinctiveSerial(serial string) bool {
	serial = strings.ToLower(strings.TrimSpace(serial))
	return len(strings.Trim(serial, "0. ")) >= 3 && !slices.Contains(placeholders, serial)
}

// HasPins reports whether the rack file pins a serial or WWN for the machine.
func (m Machine) HasPins() bool { return m.Serial != "" || m.Disk.Serial != "" || m.Disk.WWN != "" }
