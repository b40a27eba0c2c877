package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

// passwordsKey is in the meta bucket, and holds passwords.
const passwordsKey = "bmc-passwords"

// BMCPassword returns the password that was applied with exactly these settings.
func (s *Store) BMCPassword(b inventory.BMC) (string, error) {
	stored, err := boltfile.Read[inventory.Passwords](s.db, boltfile.Meta, passwordsKey)
	if err == nil && stored[b.Login()] == "" {
		err = errors.New("no password is stored for the BMC; apply the rack file again")
	}
	return stored[b.Login()], err
}

// keptBMCs returns the BMCs whose passwords are stored for these machines. Every other password goes.
func keptBMCs(machines []inventory.Machine) (kept []inventory.BMC) {
	for _, m := range machines {
		if m.BMC != nil {
			kept = append(kept, *m.BMC)
		}
	}
	return kept
}

// planPasswords returns the BMC passwords to store with the file's rack, and how those differ.
// A stored password is kept only for the login that it came with, or else whoever
// may apply a rack could have it sent to a server of theirs.
func (s *Store) planPasswords(
	file *inventory.RackFile, dropped []inventory.Machine,
) (next inventory.Passwords, changes []inventory.Change, err error) {
	stored, err := boltfile.Read[inventory.Passwords](s.db, boltfile.Meta, passwordsKey)
	next, changes = inventory.Passwords{}, file.Rack.MissingPasswords()
	for _, bmc := range keptBMCs(file.Rack.MachinesWith(dropped)) {
		next[bmc.Login()] = cmp.Or(file.BMCPassword(bmc), stored[bmc.Login()])
	}
	changed := inventory.Change{
		Field: "bmc.password", Removed: []string{inventory.Masked}, Added: []string{inventory.Masked}, Effect: inventory.EffectInPlace,
	}
	var missing []int
	for i, m := range file.Rack.Machines {
		if m.BMC == nil {
			continue
		}
		login := m.BMC.Login()
		before := stored[login]
		if former, _ := s.Machine(m.Name); before == "" && former.BMC != nil {
			before = stored[former.BMC.Login()]
		}
		if next[login] == "" {
			missing = append(missing, i)
		} else if before != "" && before != next[login] {
			changed.Machines = append(changed.Machines, m.Name)
		}
	}
	changes = append(changes, refuseMissing(file.Rack, missing)...)
	if len(changed.Machines) > 0 {
		changes = append(changes, changed)
	}
	return next, changes, err
}

// refuseMissing refuses the machines at these indexes for having no BMC password, and those that share a group's login together.
func refuseMissing(rack *inventory.Rack, missing []int) (refused []inventory.Change) {
	const reason = "needs password, passwordFile or passwordEnv, since none is stored for "
	byLogin := map[string]int{}
	for _, i := range missing {
		m, login := rack.Machines[i], inventory.MachinePath(i)+"."
		if in := rack.InheritanceOf(m); len(in.Logins) > 0 && m.BMC.Password == "" && m.BMC.Username == in.Username {
			login = in.Logins[len(in.Logins)-1]
		}
		if first, shared := byLogin[login]; shared {
			c := &refused[first]
			c.Machines, c.Path = append(c.Machines, m.Name), login+"bmc"
			c.Reason = fmt.Sprintf("%sthe address, user name and certificate of %s and %d more", reason, c.Machines[0], len(c.Machines)-1)
			continue
		}
		byLogin[login] = len(refused)
		refused = append(refused, inventory.Change{
			Field: "bmc.password", Machines: []string{m.Name}, Effect: inventory.EffectRefused, Path: inventory.MachinePath(i) + ".bmc",
			Reason: reason + "this address, user name and certificate",
		})
	}
	return refused
}

// forgetPassword deletes that of a machine's BMC, unless one of the others has the same login.
func (s *Store) forgetPassword(tx *bolt.Tx, gone inventory.Machine, others []inventory.Machine) error {
	if gone.BMC == nil || slices.ContainsFunc(keptBMCs(others), func(bmc inventory.BMC) bool { return bmc.Login() == gone.BMC.Login() }) {
		return nil
	}
	stored, err := boltfile.Get[inventory.Passwords](tx, boltfile.Meta, passwordsKey)
	if err != nil {
		return err
	}
	delete(stored, gone.BMC.Login())
	return boltfile.Put(tx, boltfile.Meta, passwordsKey, stored)
}
