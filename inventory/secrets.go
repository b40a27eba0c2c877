package inventory

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

const maxSecretFileBytes = 64 << 10

// secretReader reads the passwords and CAs that a rack file refers to. Its
// problems quote no value, since a password may be in the wrong field.
type secretReader struct {
	*RackFile
	Problems
	// optional lets a password's variable or file be missing, and missing has the paths of those that are.
	optional bool
	missing  []string
}

// readSecrets leaves no reference to a file or a variable in the rack, and fills in what machines inherit of [Shared].
func (f *RackFile) readSecrets(optional bool) Problems {
	r := &secretReader{RackFile: f, optional: optional}
	r.readBMCs()
	r.readTrustedCAs()
	rack := f.Rack
	r.readLogins("", &rack.Settings)
	for name, group := range collect.InOrder(rack.Groups) {
		r.readLogins("groups."+name+".", &group.Settings)
		rack.Groups[name] = group
	}
	for i := range rack.Machines {
		r.readLogins(MachinePath(i)+".", &rack.Machines[i].Settings)
	}
	if k := rack.Kubernetes; k != nil && k.OIDC != nil && k.OIDC.CAFile != "" {
		k.OIDC.CA, k.OIDC.CAFile = strings.TrimSpace(r.readCA("kubernetes.oidc.", k.OIDC.CA, k.OIDC.CAFile)), ""
	}
	if len(r.missing) > 0 {
		r.Warnf(r.missing[0], "is not available here, so %d password(s) in all were not checked; `apply` and `serve` need them", len(r.missing))
	}
	return r.Problems
}

// readLogins puts the passwords that a level's proxy and registries refer to in place of those references.
func (f *secretReader) readLogins(level string, s *Settings) {
	f.readProxyPassword(level+"proxy.", &s.Proxy)
	for name, r := range collect.InOrder(s.Containerd.Registries) {
		at := level + "containerd.registries." + name + "."
		if f.lines[at+"passwordFile"]+f.lines[at+"passwordEnv"] == 0 && (r.Password != "" || r.Username == "") {
			f.refusePlaceholder(at+"password", r.Password)
			continue // An inline password is used exactly as it is written.
		}
		r.Password, _ = f.readPassword(at, r.Password, r.PasswordFile, r.PasswordEnv)
		r.PasswordFile, r.PasswordEnv = "", ""
		s.Containerd.Registries[name] = r
	}
}

var passwordInURL = regexp.MustCompile(`^[^:]*://[^:]*:(.+)@`)

// readProxyPassword gives the password to each URL that names a user.
func (f *secretReader) readProxyPassword(at string, p *Proxy) {
	password, field := f.readPassword(at, "", p.PasswordFile, p.PasswordEnv)
	p.PasswordFile, p.PasswordEnv = "", ""
	if field+p.HTTP+p.HTTPS == "" {
		return
	}
	used := false
	for name, address := range collect.InOrder(map[string]*string{"http": &p.HTTP, "https": &p.HTTPS}) {
		u, err := url.Parse(*address)
		switch inline := passwordInURL.FindStringSubmatch(*address); {
		case inline != nil && field != "":
			f.Addf(at+field, "cannot be used with a password in %s; keep one", name)
		case inline != nil:
			if f.refusePlaceholder(at+name, inline[1]) && err != nil {
				*address = "" // Its fault has been named.
			}
		case err != nil:
		case u.User.Username() == "":
			continue
		case password != "":
			u.User = url.UserPassword(u.User.Username(), password)
			*address = u.String()
		}
		used = true
	}
	if field != "" && !used {
		f.Addf(at+field, "needs a user name in http or https beside it, as in http://USER@proxy.example.com:3128")
	}
}

var blankLinesAround = regexp.MustCompile(`^\s*[\r\n]|[\r\n]\s*$`)

// readPassword takes the values of the fields password, passwordFile and passwordEnv below at, and returns
// which is given. The password is empty after a fault, and [Masked] if it is missing and may be.
func (f *secretReader) readPassword(at, inline, file, variable string) (password, field string) {
	// A field that is there but empty must not pass for a wish to keep the stored password.
	given := slices.DeleteFunc([]string{"password", "passwordFile", "passwordEnv"}, func(name string) bool { return f.lines[at+name] == 0 })
	if len(given) == 0 {
		return "", ""
	}
	var err error
	switch field = given[0]; {
	case len(given) > 1:
		field, err = given[1], fmt.Errorf("cannot be used with %s; keep one", given[0])
	case inline+file+variable == "":
		err = errors.New("is empty; put the value in quotes, or leave the field out to keep the stored password")
	case field == "password":
		password = inline
		f.refusePlaceholder(at+field, inline)
	case field == "passwordFile":
		password, err = f.readBeside(file)
	case f.path == "":
		err = errNoLocalReads
	case os.Getenv(variable) != "":
		password = os.Getenv(variable)
	case strings.ContainsAny(variable, "${}=/ "):
		err = errors.New("must be a variable's name alone, such as BMC_PASSWORD, without a $")
	default:
		err = errNotSet
	}
	switch password = blankLinesAround.ReplaceAllString(password, ""); {
	case f.optional && (errors.Is(err, errNotSet) || errors.Is(err, fs.ErrNotExist)):
		f.missing, password = append(f.missing, at+field), Masked
	case err != nil:
		f.Addf(at+field, "%v", err)
	case password == "":
		f.Addf(at+field, "holds no password")
	}
	return password, field
}

var errNotSet = errors.New("names a variable that is empty or not set; mind that sudo drops variables")

var (
	placeholder = regexp.MustCompile(`^(\$\{[A-Za-z_].*\}|\$\(.+\)|\$?\{\{.+\}\}|\{(env|file)://.+\}|\$([A-Z]+_[A-Z0-9_]+|[A-Z]*PASS(WORD)?))$`)
	// likelyVariable could as well be a password that starts with a dollar sign.
	likelyVariable = regexp.MustCompile(`^\$([A-Z][A-Z0-9_]*|[a-z]+_[a-z_]+)$`)
)

// refusePlaceholder points out a password that is written as another tool's reference to one. The API
// only warns, since a real password of that form reaches it inline, from a file or a variable.
func (f *secretReader) refusePlaceholder(path, password string) (refused bool) {
	const advice = "looks like a reference to a variable, but the rack file expands none; " +
		"use passwordEnv: NAME or passwordFile: PATH, which also take a password that really has this form"
	password = strings.TrimSpace(password)
	switch certain := placeholder.MatchString(password); {
	case certain && f.path != "":
		f.Addf(path, advice)
		return true
	case certain || f.path != "" && likelyVariable.MatchString(password):
		f.Warnf(path, advice)
	}
	return false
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
		text, err = io.ReadAll(io.LimitReader(fileutil.NewTextReader(file), maxSecretFileBytes+1))
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err != nil {
		return "", fmt.Errorf("cannot be read: %w; a path is relative to the rack file", err)
	} else if len(text) > maxSecretFileBytes {
		return "", fmt.Errorf("is larger than %d KiB", maxSecretFileBytes>>10)
	}
	return string(text), nil
}

var (
	belowBMC = regexp.MustCompile(`(?s)^((?:machines\[\d+\]\.|groups\.[^.]*\.)?bmc)(?:\.(.*))?$`)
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
