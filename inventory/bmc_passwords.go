package inventory

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxPasswordBytes = 256
	// maxIPMIPasswordBytes is the size of the field in IPMI 2.0.
	maxIPMIPasswordBytes = 20
)

// MaxIPMIUsernameBytes is the size of the field in IPMI 2.0.
const MaxIPMIUsernameBytes = 16

// Passwords are the BMCs', each under its [BMC.Login].
type Passwords map[string]string

// BMCPassword returns the password that the file gives for a BMC, if any.
func (f *RackFile) BMCPassword(b BMC) string { return f.passwords[b.Login()] }

// WithPasswords returns a copy of the rack that holds the file's BMC passwords, where the file has them.
// It is for sending to the daemon, and for nothing else.
func (f *RackFile) WithPasswords() *Rack {
	withPassword := func(at string, b *BMC) *BMC {
		if password := f.given[at]; password != "" {
			b = new(*b)
			b.Password = password
		}
		return b
	}
	rack := f.Rack.WithoutInherited()
	rack.BMC, rack.Groups = withPassword("", rack.BMC), maps.Clone(rack.Groups)
	for name, group := range rack.Groups {
		group.BMC = withPassword("groups."+name+".", group.BMC)
		rack.Groups[name] = group
	}
	for i, m := range rack.Machines {
		rack.Machines[i].BMC = withPassword(MachinePath(i)+".", m.BMC)
	}
	return rack
}

// readBMCs moves the passwords out of the rack, and fills in what machines inherit. Only a password that
// comes with the file is inherited. A stored one is the machine's own, and is found by its [BMC.Login].
func (f *secretReader) readBMCs() {
	f.passwords, f.given = Passwords{}, map[string]string{}
	fields := map[string]string{} // The path of each level's password, if it has one.
	read := func(at string, b *BMC, mask bool) {
		password, field := f.readPassword(at+"bmc.", b.Password, b.PasswordFile, b.PasswordEnv)
		if err := checkBMCPassword(password, field == "password"); err != nil {
			f.Addf(at+"bmc."+field, "%v", err)
		} else if field != "" || b.Password == Masked {
			f.given[at], fields[at] = unless(password, Masked), at+"bmc."+field
		}
		b.CA = f.readCA(at+"bmc.", b.CA, b.CAFile)
		b.Password, b.PasswordFile, b.PasswordEnv, b.CAFile = "", "", "", ""
		// The mask keeps a password that is given further up from replacing this one, after an export or in an edit.
		if mask && fields[at] != "" {
			b.Password = Masked
		}
	}
	for at, shared := range f.Rack.SharedLevels() {
		if shared.BMC != nil {
			read(at, shared.BMC, true)
		}
	}
	caBytes := 0
	for i := range f.Rack.Machines {
		m, at := &f.Rack.Machines[i], MachinePath(i)+"."
		in := f.Rack.InheritanceOf(*m)
		if m.BMC != nil {
			read(at, m.BMC, len(in.Logins) > 0)
		}
		if in.fillIn(m); m.BMC == nil {
			continue
		}
		caBytes += len(m.BMC.CA)
		for _, level := range slices.Backward(in.Logins) {
			if fields[at] == "" && !in.isOtherUser(m.BMC.Username) {
				at = level
			}
		}
		password := f.given[at]
		if m.BMC.ConsoleAddress() != "" && len(password) > maxIPMIPasswordBytes {
			f.Addf(fields[at], "is longer than the %d bytes that IPMI allows a password", maxIPMIPasswordBytes)
		} else if password != "" {
			f.passwords[m.BMC.Login()] = password
		}
	}
	if caBytes > rackLimits.Bytes {
		f.Addf("machines", "have more than %d MiB of BMCs' CAs together, as they inherit them", rackLimits.Bytes>>20)
	}
}

func checkBMCPassword(password string, inline bool) error {
	switch {
	case strings.ContainsAny(password, "\r\n"):
		return errors.New("has several lines; it must hold the password and nothing else")
	case !inline && password != strings.TrimSpace(password):
		return errors.New("has white space around the password; remove it or, if it belongs there, use password, in quotes")
	case !utf8.ValidString(password) || strings.ContainsFunc(password, unicode.IsControl):
		return errors.New("has a control character, or is not UTF-8")
	case len(password) > maxPasswordBytes:
		return fmt.Errorf("is longer than the %d bytes that a password may be", maxPasswordBytes)
	}
	return nil
}
