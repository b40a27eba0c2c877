package lifecycle

import (
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

// ProvesIdentity reports whether the machine has reported something that the rack file
// pins, and that an impostor could not have read off the network.
func ProvesIdentity(m inventory.Machine, state State) bool {
	return hasPinnedChassis(m, state) || state.Installation != nil && m.Disk.Pins(state.Installation.Disk)
}

func hasPinnedChassis(m inventory.Machine, state State) bool {
	return m.Serial != "" && state.Hardware != nil && strings.EqualFold(strings.TrimSpace(m.Serial), state.Hardware.Serial)
}

// CheckPins returns nil once the enrolled agent has reported all that the rack file pins, or is approved.
// Until then it is sent nothing private. The agent is told the error, so that names no pinned value.
func CheckPins(m inventory.Machine, state State) error {
	switch {
	case state.Approved || !m.HasPins():
		return nil
	case state.Hardware == nil:
		return inventory.CauseWrongSerial.Errorf("its agent has not reported its serials")
	case m.Serial != "" && !hasPinnedChassis(m, state):
		return inventory.CauseWrongSerial.Errorf(
			"its chassis serial is not the one that the rack file pins; correct serial there, or run `pilotlight approve %s`", m.Name)
	}
	pinned := inventory.DiskSelector{Serial: m.Disk.Serial, WWN: m.Disk.WWN}
	if pinned == (inventory.DiskSelector{}) || slices.ContainsFunc(state.Hardware.Disks, pinned.Matches) {
		return nil
	}
	_, err := pinned.Select(*state.Hardware)
	return inventory.CauseNoDisk.Errorf("%v", err)
}

// MayHaveKeys reports whether a control plane or an etcd machine may have the keys that go
// with that. Its own word that it is in the cluster counts for nothing here.
func MayHaveKeys(r *inventory.Rack, m inventory.Machine, state State) bool {
	return state.Entrusted || state.Approved || r.Enrolment == inventory.EnrolTrustNetwork || ProvesIdentity(m, state)
}

// NotApproved is the error for a machine of which [MayHaveKeys] is false.
func NotApproved(name string) error {
	return inventory.CauseNeedsApproval.Errorf(
		"%s is not approved to receive the cluster's keys; pin disk.serial or run `pilotlight approve %[1]s`", name)
}
