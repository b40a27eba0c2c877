package server

import "fmt"

// machineNotices name each armed erase and each dropped machine.
func (d *daemon) machineNotices() (notices []string) {
	for _, m := range d.store.Machines() {
		if erase := d.store.ArmedErase(m.Name); erase != nil {
			notices = append(notices, fmt.Sprintf("%s: %s; to withdraw that, run `pilotlight install %[1]s --cancel`", m.Name, erase))
		}
	}
	for _, m := range d.store.Dropped() {
		notices = append(notices,
			fmt.Sprintf("%s was dropped from the rack file, and is still installed; list it again, or run `pilotlight remove %[1]s`", m.Name))
	}
	return notices
}
