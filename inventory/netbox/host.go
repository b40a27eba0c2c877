package netbox

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/hosts"
)

// These types are also the lists of the fields that are asked for. A null leaves a field zero.
type (
	device struct {
		object
		Name    string  `json:"name"`
		Status  choice  `json:"status"`
		Role    named   `json:"role"`
		Tags    []named `json:"tags"`
		Serial  string  `json:"serial"`
		Primary address `json:"primary_ip4"`
		OOB     address `json:"oob_ip"`
	}
	iface struct {
		object
		Device   object `json:"device"`
		Name     string `json:"name"`
		Type     choice `json:"type"`
		Enabled  bool   `json:"enabled"`
		MgmtOnly bool   `json:"mgmt_only"`
		MTU      int    `json:"mtu"`
		LAG      object `json:"lag"`
		Parent   object `json:"parent"`
		Untagged vlan   `json:"untagged_vlan"`
		Tagged   []vlan `json:"tagged_vlans"`
		// From NetBox 4.2 MAC is the primary one of MACs, and empty if none is marked so.
		MAC  string `json:"mac_address"`
		MACs []struct {
			MAC string `json:"mac_address"`
		} `json:"mac_addresses"`
	}
	address struct {
		object
		Address     string `json:"address"`
		Status      choice `json:"status"`
		Role        choice `json:"role"`
		InterfaceID int    `json:"assigned_object_id"`
	}
	choice struct {
		Value string `json:"value"`
	}
	vlan struct {
		VID int `json:"vid"`
	}
)

// sharedRoles are those of addresses that move between hosts.
var sharedRoles = []string{"anycast", "vip", "vrrp", "hsrp", "glbp", "carp"}

func (d device) place() hosts.Place {
	if d.Name == "" {
		return hosts.Place{File: "NetBox", Path: fmt.Sprintf("device #%d", d.ID)}
	}
	return hosts.Place{File: "NetBox", Path: fmt.Sprintf("device %.64s (#%d)", d.Name, d.ID)}
}

func (r *reader) host(d device) hosts.Host {
	at := d.place()
	h := hosts.Host{
		At: at, Name: at.Value(d.Name), Serial: at.Value(d.Serial), Roles: at.Values(d.Role.Slug),
		Tags: at.Values(collect.Sorted(collect.Map(d.Tags, func(tag named) string { return tag.Slug }))...),
		BMC:  hosts.BMC{Address: at.Value(d.OOB.Address)},
	}
	var disabled []string // They get one note, since a switch may have dozens.
	byID := map[int]iface{}
	for _, i := range r.interfaces[d.ID] {
		byID[i.ID] = i
	}
	for _, i := range r.interfaces[d.ID] {
		at := at
		at.Path += fmt.Sprintf(", interface %.64s", i.Name)
		parent := byID[i.Parent.ID]
		switch {
		case !i.Enabled:
			disabled = append(disabled, i.Name)
		case i.Parent.ID != 0 && !parent.Enabled:
			r.skipf(at, "the interface's parent is disabled or not on this device")
		case i.Type.Value == "bridge" || i.Type.Value == "virtual" && i.Parent.ID == 0 && !r.isBMC(d, i):
			r.skipf(at, "the interface is neither a NIC, nor a LAG, nor a VLAN with a parent")
		default:
			port := r.port(d, i, at)
			port.Parent = parent.Name
			if lag := byID[i.LAG.ID]; lag.Enabled {
				port.LAG = lag.Name
			}
			if !port.ManagementOnly && slices.Contains(port.Addresses, at.Value(d.Primary.Address)) {
				h.Address = at.Value(d.Primary.Address)
			}
			h.Ports = append(h.Ports, port)
		}
	}
	if len(disabled) > 0 {
		r.skipf(at, "disabled interfaces: %s", strings.Join(disabled, ", "))
	}
	if d.Primary.ID != 0 && h.Address.Text == "" {
		r.skipf(at, "the primary address %s is the BMC's or was left out, so it is not the machine's address", d.Primary.Address)
	}
	return h
}

func (r *reader) port(d device, i iface, at hosts.Place) hosts.Port {
	port := hosts.Port{
		At: at, Name: i.Name, MTU: i.MTU, ManagementOnly: r.isBMC(d, i), MACs: at.Values(i.MAC),
		UntaggedVLAN: i.Untagged.VID, TaggedVLANs: collect.Sorted(collect.Map(i.Tagged, func(v vlan) int { return v.VID })),
	}
	if i.MAC == "" && len(i.MACs) == 1 {
		port.MACs = at.Values(i.MACs[0].MAC)
	} else if i.MAC == "" && len(i.MACs) > 1 {
		r.skipf(at, "the interface has several MACs; make one of them primary")
	}
	for _, a := range r.addresses[i.ID] {
		switch {
		case a.ID == d.OOB.ID && !port.ManagementOnly: // The BMC shares this NIC.
		case slices.Contains(sharedRoles, a.Role.Value):
			r.skipf(at, "%s is a shared address, with the role %q", a.Address, a.Role.Value)
		case a.Status.Value == "active" || a.Status.Value == "dhcp" && (a.ID == d.Primary.ID || port.ManagementOnly):
			port.Addresses = append(port.Addresses, at.Value(a.Address))
		default:
			r.skipf(at, "%s has the status %q", a.Address, a.Status.Value)
		}
	}
	return port
}

// isBMC goes by the out-of-band address too. If a device has one, another that is primary is
// the host's own, whereas without one many sites make the BMC's address the primary.
func (r *reader) isBMC(d device, i iface) bool {
	has := func(wanted address) bool {
		return slices.ContainsFunc(r.addresses[i.ID], func(a address) bool { return a.ID == wanted.ID })
	}
	if d.OOB.ID != 0 && d.OOB.ID != d.Primary.ID && has(d.Primary) {
		return false
	}
	return i.MgmtOnly || has(d.OOB)
}
