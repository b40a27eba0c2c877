package inventory

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

const (
	maxBMCFileBytes  = 64 << 10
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

// WithPasswords returns a copy of the rack that holds the file's BMC passwords.
// It is for sending to the daemon, and for nothing else.
func (f *RackFile) WithPasswords() *Rack {
	rack := *f.Rack
	rack.Machines = slices.Clone(rack.Machines)
	for i, m := range rack.Machines {
		if m.BMC != nil {
			rack.Machines[i].BMC = new(*m.BMC)
			rack.Machines[i].BMC.Password = f.passwords[m.BMC.Login()]
		}
	}
	return &rack
}

// takePasswords moves the passwords out of the rack, and reads what BMCs refer
// to. Its problems quote no value, since a password may be in the wrong field.
func (f *RackFile) takePasswords() (problems Problems) {
	f.passwords = Passwords{}
	for i, m := range f.Rack.Machines {
		if m.BMC == nil {
			continue
		}
		at := MachinePath(i) + ".bmc."
		if field, err := f.readCA(m.BMC); err != nil {
			problems.Addf(at+field, "%v", err)
		}
		password, field, err := f.readPassword(at, m.BMC.Password, m.BMC.PasswordFile, m.BMC.PasswordEnv)
		if err = cmp.Or(err, checkBMCPassword(password, m.BMC.ConsoleAddress() != "", field == "password")); err != nil {
			problems.Addf(at+field, "%v", err)
		} else if password != "" {
			f.passwords[m.BMC.Login()] = password
		}
		m.BMC.Password, m.BMC.PasswordFile, m.BMC.PasswordEnv, m.BMC.CAFile = "", "", "", ""
	}
	return slices.Concat(problems, f.readRegistryPasswords(), f.readTrustedCAs())
}

// readRegistryPasswords puts the passwords that registries refer to in place of those references.
func (f *RackFile) readRegistryPasswords() (problems Problems) {
	for level, settings := range f.Rack.Levels() {
		for name, r := range collect.InOrder(settings.Containerd.Registries) {
			at := level + "containerd.registries." + name + "."
			if f.lines[at+"passwordFile"]+f.lines[at+"passwordEnv"] == 0 && (r.Password != "" || r.Username == "") {
				continue // An inline password is used exactly as it is written.
			}
			password, field, err := f.readPassword(at, r.Password, r.PasswordFile, r.PasswordEnv)
			if err != nil {
				problems.Addf(at+field, "%v", err)
			}
			r.Password, r.PasswordFile, r.PasswordEnv = password, "", ""
			settings.Containerd.Registries[name] = r
		}
	}
	return problems
}

// readPassword takes the values of the fields password, passwordFile and passwordEnv below at, and returns which is given.
func (f *RackFile) readPassword(at, inline, file, variable string) (password, field string, err error) {
	// A field that is there but empty must not pass for a wish to keep the stored password.
	given := slices.DeleteFunc([]string{"password", "passwordFile", "passwordEnv"}, func(name string) bool { return f.lines[at+name] == 0 })
	if len(given) == 0 {
		return "", "", nil
	} else if len(given) > 1 {
		return "", given[1], fmt.Errorf("cannot be used with %s; keep one", given[0])
	}
	switch field = given[0]; {
	case inline+file+variable == "":
		err = errors.New("is empty; put the value in quotes, or leave the field out to keep the stored password")
	case field == "password":
		password = inline
	case field == "passwordFile":
		password, err = f.readBeside(file)
	case f.path == "":
		err = errNoLocalReads
	case os.Getenv(variable) == "":
		err = errors.New("names a variable that is empty or not set; give its name without a $, and mind that sudo drops variables")
	default:
		password = os.Getenv(variable)
	}
	if password = blankLinesAround.ReplaceAllString(password, ""); err == nil && password == "" {
		err = errors.New("holds no password")
	}
	return password, field, err
}

var blankLinesAround = regexp.MustCompile(`^\s*[\r\n]|[\r\n]\s*$`)

func checkBMCPassword(password string, ipmi, inline bool) error {
	switch {
	case strings.ContainsAny(password, "\r\n"):
		return errors.New("has several lines; it must hold the password and nothing else")
	case !inline && password != strings.TrimSpace(password):
		return errors.New("has white space around the password; remove it or, if it belongs there, use password, in quotes")
	case !utf8.ValidString(password) || strings.ContainsFunc(password, unicode.IsControl):
		return errors.New("has a control character, or is not UTF-8")
	case ipmi && len(password) > maxIPMIPasswordBytes:
		return fmt.Errorf("is longer than the %d bytes that IPMI allows a password", maxIPMIPasswordBytes)
	case len(password) > maxPasswordBytes:
		return fmt.Errorf("is longer than the %d bytes that a password may be", maxPasswordBytes)
	}
	return nil
}

func (f *RackFile) readCA(b *BMC) (field string, err error) {
	field, text := "ca", b.CA
	switch b.CA = ""; {
	case text == "" && b.CAFile == "":
		return field, nil
	case text != "" && b.CAFile != "":
		return "caFile", errors.New("cannot be used with ca; keep one")
	case b.CAFile != "":
		field = "caFile"
		if text, err = f.readBeside(b.CAFile); err != nil {
			return field, err
		}
	}
	certificates, err := certificatesIn(text)
	if b.CA = strings.Join(certificates, ""); err != nil {
		return field, err
	} else if b.CA == "" {
		return field, errors.New("holds no certificate in PEM; ca takes that text, and caFile the path of a file with it")
	}
	return field, nil
}

var errNoLocalReads = errors.New("the daemon reads no file or variable for a caller; " +
	"use `pilotlight apply`, which sends the value along")

// readBeside returns the text of a file whose path is relative to the rack file.
func (f *RackFile) readBeside(name string) (string, error) {
	if f.path == "" {
		return "", errNoLocalReads
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(f.path), name)
	}
	file, err := openRegular(os.Stat, os.Open, name)
	var text []byte
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(fileutil.NewTextReader(file), maxBMCFileBytes+1))
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err != nil {
		return "", fmt.Errorf("cannot be read: %w; a path is relative to the rack file", err)
	} else if len(text) > maxBMCFileBytes {
		return "", fmt.Errorf("is larger than %d KiB", maxBMCFileBytes>>10)
	}
	return string(text), nil
}

var (
	belowBMC = regexp.MustCompile(`(?s)^(machines\[\d+\]\.bmc)(?:\.(.*))?$`)
	// The names of registries have dots, so an unknown field cannot be told from the name before it.
	belowRegistries  = regexp.MustCompile(`(?s)^(.*?containerd\.registries)\.`)
	passwordAsAnchor = regexp.MustCompile(`password["']?:\s+\*`)
)

// discreet rewords a fault that may quote a password, or the part of one that
// YAML took for something else.
func discreet(fault yamldoc.Fault, text []byte) yamldoc.Fault {
	if strings.Contains(fault.Message, "unknown anchor") {
		if at := passwordAsAnchor.FindIndex(text); at != nil {
			line := bytes.Count(text[:at[0]], []byte("\n")) + 1
			return yamldoc.Fault{Line: line, Message: "an alias has no anchor; a password that starts with * must be in quotes"}
		}
	}
	if parts := belowRegistries.FindStringSubmatch(fault.Path); parts != nil && strings.HasPrefix(fault.Message, "unknown field") {
		fault.Path, fault.Message = parts[1], "has an "+fault.Message
	}
	switch parts := belowBMC.FindStringSubmatch(fault.Path); {
	case parts == nil:
	case parts[2] == "":
		fault.Message = `must be a set of "key: value" fields, such as address and username`
	case strings.HasPrefix(fault.Message, "unknown field"):
		fault.Path, fault.Message = parts[1], "has an "+fault.Message
	}
	return fault
}
