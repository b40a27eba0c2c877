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

// planPasswords returns what to store with the file's rack, and how that differs.
// A stored password is kept only for the login that it came with, or else whoever
// may apply a rack could have it sent to a server of theirs.
func (s *Store) planPasswords(file *RackFile, dropped []Machine) (next passwords, changes []Change, err error) {
	stored, err := boltfile.Read[passwords](s.db, boltfile.Meta, passwordsKey)
	next = passwords{}
	for _, m := range dropped {
		if m.BMC != nil {
			next[m.BMC.login()] = stored[m.BMC.login()]
		}
	}
	changed := Change{Field: "bmc.password", Removed: []string{masked}, Added: []string{masked}, Effect: EffectInPlace}
	for i, m := range file.Rack.Machines {
		if m.BMC == nil {
			continue
		}
		login := m.BMC.login()
		next[login] = cmp.Or(file.passwords[login], stored[login])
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
	sameLogin := func(m Machine) bool { return m.BMC != nil && m.BMC.login() == gone.BMC.login() }
	if gone.BMC == nil || slices.ContainsFunc(others, sameLogin) {
		return nil
	}
	stored, err := boltfile.Get[passwords](tx, boltfile.Meta, passwordsKey)
	if err != nil {
		return err
	}
	delete(stored, gone.BMC.login())
	return boltfile.Put(tx, boltfile.Meta, passwordsKey, stored)
}
