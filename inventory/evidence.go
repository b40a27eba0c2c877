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
	return m.hasPinnedChassis(state) || state.Installation != nil && m.Disk.vouches(state.Installation.Disk)
}

func (m Machine) hasPinnedChassis(state State) bool {
	return m.Serial != "" && state.Hardware != nil && strings.EqualFold(strings.TrimSpace(m.Serial), state.Hardware.Serial)
}

// CauseWrongSerial is that of a machine whose chassis serial is not the pinned one.
const CauseWrongSerial Cause = "wrong-serial"

// HasPins reports whether the rack file pins a serial or WWN for the machine.
func (m Machine) HasPins() bool { return m.Serial != "" || m.Disk.Serial != "" || m.Disk.WWN != "" }

// CheckPins returns nil once the enrolled agent has reported all that the rack file pins, or is approved.
// Until then it is sent nothing private. The agent is told the error, so that names no pinned value.
func (m Machine) CheckPins(state State) error {
	switch {
	case state.Approved || !m.HasPins():
		return nil
	case state.Hardware == nil:
		return CauseWrongSerial.Errorf("its agent has not reported its serials")
	case m.Serial != "" && !m.hasPinnedChassis(state):
		return CauseWrongSerial.Errorf("its chassis serial is not the one that the rack file pins; correct serial there, or run `pilotlight approve %s`", m.Name)
	}
	pinned := DiskSelector{Serial: m.Disk.Serial, WWN: m.Disk.WWN}
	if pinned == (DiskSelector{}) || slices.ContainsFunc(state.Hardware.Disks, pinned.matches) {
		return nil
	}
	_, err := pinned.Select(*state.Hardware)
	return CauseNoDisk.Errorf("%v", err)
}
