package rackfile

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/pilotlight/pilotlight/inventory"
)

var redfishSystem = regexp.MustCompile(`^/redfish/v1/Systems/[^/]+$`)

// bmc takes the owners of the addresses that it has seen.
func (v *validator) bmc(at string, b inventory.BMC, inherited inventory.Inheritance, owners map[string]string) {
	if v.bmcAddress(at+".address", b) {
		unique(v, owners, at+".address", b.Address)
	}
	switch console := (inventory.BMC{Address: b.Console}); {
	case b.Console == "":
	case b.IPMI():
		v.Addf(at+".console", "is only for a Redfish BMC; with IPMI, the console uses address")
	case !console.IPMI():
		v.Addf(at+".console", "must be ipmi://HOST")
	case v.bmcAddress(at+".console", console):
		unique(v, owners, at+".console", b.Console)
	}
	username := at + ".username"
	if b.Username == inherited.Username && len(inherited.Logins) > 0 {
		username = inherited.UserAt + "bmc.username"
	}
	switch {
	case b.Username == "":
		v.Addf(username, "is required, for the machine or in one of its groups")
	case b.ConsoleAddress() != "" && len(b.Username) > inventory.MaxIPMIUsernameBytes:
		v.Addf(username, "is longer than the %d bytes that IPMI allows", inventory.MaxIPMIUsernameBytes)
	default:
		v.bmcUsername(username, b.Username)
	}
	switch {
	case b.IPMI() && b.CA+b.Fingerprint != "":
		v.Addf(at+".address", "is for IPMI, which has no certificates; use https://, or remove ca, caFile and fingerprint")
	case b.Fingerprint == "":
	case b.CA != "":
		v.Addf(at+".fingerprint", "cannot be used with a CA; keep one")
	case !sha256Hex.MatchString(b.Fingerprint):
		v.Addf(at+".fingerprint", "must be the 64 hex digits of a certificate's SHA-256; without it, `pilotlight power status` prints them")
	}
}

func (v *validator) bmcUsername(path, name string) {
	if strings.ContainsFunc(name, unicode.IsControl) || strings.Contains(name, ":") {
		v.Addf(path, "must not hold a colon or a control character")
	}
}

// bmcAddress never quotes one that is wrong, since it may hold a password.
func (v *validator) bmcAddress(path string, b inventory.BMC) (valid bool) {
	known := len(v.Problems)
	switch u, err := url.Parse(b.Address); {
	case strings.Contains(b.Address, "@"):
		v.Addf(path, "must not hold a user name or password; they have fields of their own")
	case err == nil && u.Scheme == "http":
		v.Addf(path, "would send the password in the clear; use https://")
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "ipmi" || strings.ContainsAny(b.Address, "?#"):
		v.Addf(path, "must be https://HOST for Redfish, or ipmi://HOST")
	case b.IPMI() && u.Path != "":
		v.Addf(path, "takes no path with IPMI")
	case u.Path != "" && !redfishSystem.MatchString(u.Path):
		v.Addf(path, "takes no path but a System's, such as /redfish/v1/Systems/1")
	case strings.Trim(u.Hostname(), "0123456789.") == "" || strings.Contains(u.Hostname(), ":"):
		if addr, err := netip.ParseAddr(u.Hostname()); err != nil || addr.Is6() != strings.HasPrefix(u.Host, "[") ||
			addr.IsUnspecified() || addr.IsMulticast() {
			v.Addf(path, "has no host's IP address, such as 192.0.2.211 or [2001:db8::1]")
		}
		fallthrough
	default:
		v.port(path, u)
	}
	return len(v.Problems) == known
}
