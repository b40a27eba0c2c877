// Package scan asks BMCs about their machines, and writes the entries for a rack file.
package scan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

// MaxAddresses is the most that one scan asks.
const MaxAddresses = 1024

var errTooMany = fmt.Errorf("a scan takes at most %d addresses, which is a /22", MaxAddresses)

// expand returns the URLs that an argument stands for.
func expand(arg string) (urls []string, isRange bool, err error) {
	if strings.Contains(arg, "@") {
		return nil, false, errors.New("an address must not hold a login; give --username, and --password-env or --password-file")
	}
	scheme, rest, hasScheme := strings.Cut(arg, "://")
	if !hasScheme {
		scheme, rest = "https", arg
	}
	var first, last netip.Addr
	before, _, isCIDR := strings.Cut(rest, "/")
	switch numeric := strings.Trim(rest, "0123456789.-/") == ""; {
	case numeric && isCIDR && !strings.HasSuffix(rest, "/"):
		cidr, err := netip.ParsePrefix(rest)
		switch {
		case err != nil:
			return nil, false, fmt.Errorf("%q is not a network such as 192.0.2.0/24", arg)
		case cidr != cidr.Masked():
			return nil, false, fmt.Errorf("%q could mean one BMC or its network; give %s or %s", arg, before, cidr.Masked())
		case int64(1)<<(32-cidr.Bits()) > MaxAddresses:
			return nil, false, errTooMany
		}
		for first, last = cidr.Addr(), cidr.Addr(); cidr.Contains(last.Next()); {
			last = last.Next()
		}
		if cidr.Bits() < 31 {
			first, last = first.Next(), last.Prev()
		}
	case numeric && strings.Contains(rest, "-"):
		if from, to, _ := strings.Cut(rest, "-"); !strings.Contains(to, ".") {
			rest = from + "-" + from[:strings.LastIndex(from, ".")+1] + to
		}
		var span inventory.Pool
		if err := span.UnmarshalText([]byte(rest)); err != nil {
			return nil, false, err
		}
		first, last = span.First(), span.Last()
	default:
		if addr, _ := netip.ParseAddr(rest); addr.Is6() {
			rest = "[" + rest + "]"
		}
		return []string{scheme + "://" + rest}, false, nil
	}
	for addr := first; addr.IsValid() && !last.Less(addr); addr = addr.Next() {
		if urls = append(urls, scheme+"://"+addr.String()); len(urls) > MaxAddresses {
			return nil, false, errTooMany
		}
	}
	return urls, true, nil
}

// Login is as the command line gives it, and as the rack file will have it.
type Login struct {
	Username     string `json:"username,omitempty"`
	PasswordEnv  string `json:"passwordEnv,omitempty"`
	PasswordFile string `json:"passwordFile,omitempty"`
	CAFile       string `json:"caFile,omitempty"`
}

// at reads the address and the login as a rack file in the working directory, so that scan takes just what apply will.
func (l Login) at(address string) (_ inventory.BMC, password string, _ error) {
	entry, _ := json.Marshal(inventory.BMC{
		Address: address, Username: l.Username, PasswordEnv: l.PasswordEnv, PasswordFile: l.PasswordFile, CAFile: l.CAFile,
	})
	file, problems := rackfile.RulesWith(nil).ParseUncapped("scan", fmt.Appendf(nil, `{"machines": [{"bmc": %s}]}`, entry))
	flags := map[string]string{
		"username": "--username", "passwordEnv": "--password-env", "passwordFile": "--password-file", "caFile": "--ca-file",
	}
	for _, p := range problems {
		if field, ours := strings.CutPrefix(p.Path, "machines[0].bmc."); ours && !p.Warning {
			message := strings.TrimSuffix(p.Message, "; a path is relative to the rack file")
			message, _, _ = strings.Cut(message, "; ca takes")
			return inventory.BMC{}, "", fmt.Errorf("%s %s", cmp.Or(flags[field], address), message)
		}
	}
	if len(file.Rack.Machines) == 0 || file.Rack.Machines[0].BMC == nil {
		return inventory.BMC{}, "", problems
	}
	b := *file.Rack.Machines[0].BMC
	return b, file.BMCPassword(b), nil
}

// beside makes the paths relative to a rack file, as that reads them.
func (l Login) beside(rackPath string) Login {
	for _, path := range []*string{&l.PasswordFile, &l.CAFile} {
		if *path != "" && !filepath.IsAbs(*path) {
			dir, _ := filepath.Abs(filepath.Dir(rackPath))
			*path, _ = filepath.Abs(*path)
			if relative, err := filepath.Rel(dir, *path); err == nil {
				*path = relative
			}
		}
	}
	return l
}
