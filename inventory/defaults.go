package inventory

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Where a daemon is, unless it is told otherwise.
const (
	DefaultDataDir = "/var/lib/pilotlight"
	DefaultListen  = "127.0.0.1:7070"
)

// applyDefaults fills in what the file left out, and settles on one spelling
// where there are several.
func (r *Rack) applyDefaults() {
	r.Network.DHCP = cmp.Or(r.Network.DHCP, DHCPServer)
	r.Network.Domain = cmp.Or(strings.ToLower(strings.Trim(r.Network.Domain, ".")), r.DefaultDomain())
	if r.Network.HasDNS() {
		r.Network.ServeDNS = nil
	}
	if r.Network.HasNTP() {
		r.Network.ServeNTP = nil
	}
	r.OS.Channel = cmp.Or(r.OS.Channel, "stable")
	r.Enrolment = cmp.Or(r.Enrolment, EnrolVerify)

	// gpg prints fingerprints in groups of four.
	fingerprint := strings.Fields(r.Upstreams.FlatcarFingerprint)
	r.Upstreams.FlatcarFingerprint = strings.ToUpper(strings.Join(fingerprint, ""))

	if k := r.Kubernetes; k != nil {
		k.Version = strings.TrimPrefix(k.Version, "v")
		if k.EncryptAtRest != nil && *k.EncryptAtRest {
			k.EncryptAtRest = nil
		}
		k.PodCIDR = cmp.Or(k.PodCIDR, netip.MustParsePrefix("10.244.0.0/16"))
		k.ServiceCIDR = cmp.Or(k.ServiceCIDR, netip.MustParsePrefix("10.96.0.0/16"))
	}
	for i := range r.Machines {
		m := &r.Machines[i]
		// What is wrong further up is reported there alone.
		if cmp.Or(m.Arch, r.inheritedArch(m.Groups)) == ARM64 {
			m.Arch = ARM64
		}
		m.Arch = cmp.Or(m.Arch, AMD64)
		m.Roles = collect.Or(m.Roles, []Role{Worker})
		if m.BMC != nil {
			m.BMC.normalise()
		}
	}
}

// inheritedArch is [Rack.SettingsOf] for that field alone.
func (r *Rack) inheritedArch(groups []string) Arch {
	arch := r.Arch
	for _, name := range groups {
		arch = cmp.Or(r.Groups[name].Arch, arch)
	}
	return arch
}

// DefaultDomain returns the DNS domain of a rack that sets no network.domain.
func (r *Rack) DefaultDomain() string { return r.Name + ".internal" }
