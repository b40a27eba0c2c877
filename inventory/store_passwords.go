package inventory

import (
	"cmp"
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

// passwordsKey is in the meta bucket, and holds passwords.
const passwordsKey = "bmc-passwords"

// BMCPassword returns the password that was applied with exactly these settings.
func (s *Store) BMCPassword(b BMC) (string, error) {
	stored, err := boltfile.Read[passwords](s.db, boltfile.Meta, passwordsKey)
	if err == nil && stored[b.login()] == "" {
		err = errors.New("no password is stored for the BMC; apply the rack file again")
	}
	return stored[b.login()], err
}

// keptBMCs returns the BMCs whose passwords are stored for these machines. Every other password goes.
func keptBMCs(machines []Machine) (kept []BMC) {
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
func (s *Store) planPasswords(file *RackFile, dropped []Machine) (next passwords, changes []Change, err error) {
	stored, err := boltfile.Read[passwords](s.db, boltfile.Meta, passwordsKey)
	next, changes = passwords{}, file.Rack.missingPasswords()
	for _, bmc := range keptBMCs(slices.Concat(file.Rack.Machines, dropped)) {
		next[bmc.login()] = cmp.Or(file.passwords[bmc.login()], stored[bmc.login()])
	}
	changed := Change{Field: "bmc.password", Removed: []string{masked}, Added: []string{masked}, Effect: EffectInPlace}
	for i, m := range file.Rack.Machines {
		if m.BMC == nil {
			continue
		}
		login := m.BMC.login()
		before := stored[login]
		if former, _ := s.Machine(m.Name); before == "" && former.BMC != nil {
			before = stored[former.BMC.login()]
		}
		if next[login] == "" {
			changes = append(changes, Change{
				Field: changed.Field, Machines: []string{m.Name}, Effect: EffectRefused, Path: machinePath(i) + ".bmc",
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
func (s *Store) forgetPassword(tx *bolt.Tx, gone Machine, others []Machine) error {
	if gone.BMC == nil || slices.ContainsFunc(keptBMCs(others), func(bmc BMC) bool { return bmc.login() == gone.BMC.login() }) {
		return nil
	}
	stored, err := boltfile.Get[passwords](tx, boltfile.Meta, passwordsKey)
	if err != nil {
		return err
	}
	delete(stored, gone.BMC.login())
	return boltfile.Put(tx, boltfile.Meta, passwordsKey, stored)
}
