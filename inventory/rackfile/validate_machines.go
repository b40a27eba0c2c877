package rackfile

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

func (v *validator) serial(path, serial string) {
	if serial != "" && !inventory.IsDistinctiveSerial(serial) {
		v.Addf(path, "%q is a placeholder that many machines share; remove it, and pin disk.serial instead", serial)
	}
}

func (v *validator) machines() {
	hasPool := false
	for i, subnet := range v.rack.Network.Subnets {
		hasPool = hasPool || subnet.Pool != inventory.Pool{} || yamldoc.Within(v.unread, subnetPath(i)+".pool")
	}
	names, bmcs := map[string]string{}, map[string]string{}

	for i, m := range v.rack.Machines {
		v.current = i
		at := inventory.MachinePath(i)
		v.name(at+".name", m.Name)
		if m.Name != "" {
			unique(v, names, at+".name", m.Name)
		}
		for j, mac := range m.MACs {
			v.mac(yamldoc.Item(at+".macs", j), mac)
		}
		for j, role := range m.Roles {
			oneOf(v, yamldoc.Item(at+".roles", j), role, inventory.ControlPlane, inventory.Etcd, inventory.LoadBalancer, inventory.Worker)
		}
		for j, group := range m.Groups {
			v.group(yamldoc.Item(at+".groups", j), group)
		}

		switch foreign := v.rack.Network.ForeignDHCP(); {
		case m.Address.IsValid():
			v.fixedAddress(at+".address", m.Address)
		case foreign && slices.ContainsFunc(m.Roles, func(r inventory.Role) bool {
			return r == inventory.ControlPlane || r == inventory.Etcd || r == inventory.LoadBalancer
		}):
			v.Addf(at+".address", "is required for any role but worker, since another DHCP server's lease may change")
		case !foreign && !hasPool:
			v.Addf(at+".address", "is required, since no subnet has a pool")
		}
		inherited := v.rack.InheritanceOf(m)
		if m.Disk != inherited.Disk {
			v.disk(at+".disk", m.Disk)
		}
		v.serial(at+".serial", m.Serial)
		if m.BMC != nil {
			b := *m.BMC
			if slices.ContainsFunc(m.Groups, func(name string) bool { _, defined := v.rack.Groups[name]; return !defined }) {
				b.Username = cmp.Or(b.Username, "unknown") // The group that was meant may have one.
			}
			v.bmc(at+".bmc", b, inherited, bmcs)
		}
	}

	// Every machine's own MACs and address are known by now.
	for i, m := range v.rack.Machines {
		if v.Full() {
			return
		}
		v.current = i
		settings := v.rack.SettingsOf(m)
		v.commandLine(origin(v.rack, i, func(s inventory.Settings) bool { return !reflect.ValueOf(s.Boot).IsZero() })+"boot", settings.Boot)
		v.hostname(i, settings.Hostname)
		v.wiring(i, settings.Interfaces)
	}
}

func (v *validator) mac(path string, mac inventory.MAC) {
	if mac.IsUnicast() {
		unique(v, v.macOwners, path, mac)
	} else {
		v.Addf(path, "%s is empty or multicast, so no NIC has it", mac)
	}
}

// shared checks what the rack or a group says for its machines.
func (v *validator) shared(at string, s inventory.Shared) {
	v.disk(at+"disk", s.Disk)
	b := *cmp.Or(s.BMC, new(inventory.BMC))
	v.bmcUsername(at+"bmc.username", b.Username)
	for field, value := range collect.InOrder(map[string]string{
		"disk.serial": s.Disk.Serial, "disk.wwn": s.Disk.WWN, "bmc.address": b.Address, "bmc.fingerprint": b.Fingerprint, "bmc.console": b.Console,
	}) {
		if value != "" {
			v.Addf(at+field, "belongs to one machine; move it to that machine's entry")
		}
	}
}

func (v *validator) disk(at string, s inventory.DiskSelector) {
	if s.Path != "" && (!strings.HasPrefix(s.Path, "/dev/") || path.Clean(s.Path) != s.Path) {
		v.Addf(at+".path", "%q must be a plain path under /dev/, such as /dev/sda", s.Path)
	}
	if s.Kind != "" && s.Kind != inventory.NVMe && s.Kind != inventory.SSD && s.Kind != inventory.HDD {
		v.Addf(at+".kind", "%q must be nvme, ssd or hdd", s.Kind)
	}
	if err := inventory.CheckDiskSize(s.Size); s.Size != "" && err != nil {
		v.Addf(at+".size", "%v", err)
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
	v.once("group "+name, func() {
		v.Addf(path, "%q is not under groups; %s", name, cmp.Or(v.groupHints[name], "define it there"))
	})
}

func unique[T comparable](v *validator, owners map[T]string, path string, value T) {
	if owner, taken := owners[value]; taken {
		v.Addf(path, "%v is already used by %s", value, owner)
		return
	}
	owners[value] = path
}
