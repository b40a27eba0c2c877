package inventory

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/internal/yamldoc"
)

func machinePath(i int) string { return "machines[" + strconv.Itoa(i) + "]" }

func (v *validator) machines() {
	hasPool := false
	for i, subnet := range v.rack.Network.Subnets {
		hasPool = hasPool || subnet.Pool != Pool{} || within(v.unread, subnetPath(i)+".pool")
	}
	names, bmcs := map[string]string{}, map[string]string{}

	for i, m := range v.rack.Machines {
		at := machinePath(i)
		v.name(at+".name", m.Name)
		if m.Name != "" {
			unique(v, names, at+".name", m.Name)
		}
		if len(m.MACs) == 0 {
			v.addf(at+".macs", "needs the MAC address of at least one NIC")
		}
		for j, mac := range m.MACs {
			v.mac(indexed(at+".macs", j), mac)
		}
		for j, role := range m.Roles {
			oneOf(v, indexed(at+".roles", j), role, ControlPlane, Etcd, LoadBalancer, Worker)
		}
		for j, group := range m.Groups {
			v.group(indexed(at+".groups", j), group)
		}

		switch foreign := v.rack.Network.foreignDHCP(); {
		case m.Address.IsValid():
			v.fixedAddress(at+".address", m.Address)
		case foreign && slices.ContainsFunc(m.Roles, func(r Role) bool { return r == ControlPlane || r == Etcd || r == LoadBalancer }):
			v.addf(at+".address", "is required for any role but worker, since another DHCP server's lease may change")
		case !foreign && !hasPool:
			v.addf(at+".address", "is required, since no subnet has a pool")
		}
		v.disk(at+".disk", m.Disk)
		v.serial(at+".serial", m.Serial)
		if m.BMC != nil {
			v.bmc(at+".bmc", *m.BMC, bmcs)
		}
	}

	// Every machine's own MACs and address are known by now.
	for i, m := range v.rack.Machines {
		if v.full() {
			return
		}
		settings := v.rack.SettingsOf(m)
		v.commandLine(machinePath(i)+".boot", settings.Boot)
		v.hostname(i, settings.Hostname)
		v.wiring(i, settings.Interfaces)
	}
}

func (v *validator) mac(path string, mac MAC) {
	if mac.isUnicast() {
		unique(v, v.macOwners, path, mac)
	} else {
		v.addf(path, "%s is empty or multicast, so no NIC has it", mac)
	}
}

func (v *validator) disk(at string, s DiskSelector) {
	if s.Path != "" && (!strings.HasPrefix(s.Path, "/dev/") || path.Clean(s.Path) != s.Path) {
		v.addf(at+".path", "%q must be a plain path under /dev/, such as /dev/sda", s.Path)
	}
	if s.Kind != "" && s.Kind != NVMe && s.Kind != SSD && s.Kind != HDD {
		v.addf(at+".kind", "%q must be nvme, ssd or hdd", s.Kind)
	}
	if _, err := parseSizeBounds(s.Size); s.Size != "" && err != nil {
		v.addf(at+".size", "%v", err)
	}
}

// maxGroupHints bounds the search for a like name, which compares with every group's.
const maxGroupHints = 20

func (v *validator) group(path, name string) {
	if _, defined := v.rack.Groups[name]; defined {
		return
	}
	if v.groupHints[name] == "" && len(v.groupNames) > 0 && len(v.groupHints) < maxGroupHints {
		v.groupHints[name] = yamldoc.Suggest(name, v.groupNames)
	}
	v.addf(path, "%q is not under groups; %s", name, cmp.Or(v.groupHints[name], "define it there"))
}

func unique[T comparable](v *validator, owners map[T]string, path string, value T) {
	if owner, taken := owners[value]; taken {
		v.addf(path, "%v is already used by %s", value, owner)
		return
	}
	owners[value] = path
}
