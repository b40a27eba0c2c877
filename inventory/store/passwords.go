package store

import (
	"cmp"
	"errors"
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
			changes = append(changes, inventory.Change{
				Field: changed.Field, Machines: []string{m.Name}, Effect: inventory.EffectRefused, Path: inventory.MachinePath(i) + ".bmc",
				Reason: "needs password, passwordFile or passwordEnv, since none is stored for this address, user name and certificate",
			})
		} else if before != "" && before != next[login] {
			changed.Machines = append(changed.Machines, m.Name)
		}
	}
	if len(changed.Machines) > 0 {
		changes = append(changes, changed)
	}
	return next, changes, err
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
