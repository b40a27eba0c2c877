// Package hosts describes servers as other tools know them. A reader copies
// what its source says into these types, unchecked, and package rackfile
// turns them into a rack file.
package hosts

import (
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// Place is where something stands in a source. File may be a URL, and Path a column, a directive or a field.
type Place struct {
	File string
	Line int
	Path string
}

// Problemf makes a message about the place.
func (at Place) Problemf(format string, args ...any) inventory.Problem {
	return inventory.Problem{File: at.File, Line: at.Line, Path: at.Path, Message: yamldoc.Sprintf(format, args...)}
}

// Value is text as the source spells it. Empty text is a value that the source does not give.
type Value struct {
	Text string
	At   Place
}

// Value returns text that stands at the place.
func (at Place) Value(text string) Value { return Value{text, at} }

// Values returns those of the texts that are not empty.
func (at Place) Values(texts ...string) (values []Value) {
	for _, text := range texts {
		if text != "" {
			values = append(values, Value{text, at})
		}
	}
	return values
}

// Host is a server, or a part of one: hosts are joined by their names or MACs.
type Host struct {
	At Place
	// Name may be a full name. Hostname is needed only if it differs.
	Name, Hostname Value
	// Status, such as "active" or "decommissioning", and Roles, such as "switch", can get the host skipped.
	Status Value
	// Roles and Tags are words such as "master" or "gpu". Those that name no role become groups.
	Roles, Tags, Groups []Value
	// Labels are key=value, and Taints key=value:Effect.
	Labels, Taints []Value
	// Serial is the chassis's.
	Serial, Arch Value
	Disk         Disk
	BMC          BMC
	// Address is the primary one, with or without a prefix length. It defaults to the ports' first IPv4 address.
	Address, Gateway Value
	DNS              []Value
	Ports            []Port
}

// Disk is the disk to install on.
type Disk struct{ Serial, WWN, Path Value }

// BMC is a host's management controller. It has no place for a password.
type BMC struct {
	// Address is a URL, a host name, or an IP address with or without a prefix length.
	Address, Username Value
}

// Port is a NIC, a LAG or a VLAN's interface.
type Port struct {
	At Place
	// Name is what LAG and Parent refer to. A NIC may have none.
	Name string
	// MACs has one address, unless the source does not tell the host's NICs apart.
	MACs []Value
	// LAG names the bond that the port is a member of. That bond need not be listed.
	LAG string
	// BondMode, such as 802.3ad, is for a LAG.
	BondMode Value
	// Parent names the port that a VLAN's interface is on.
	Parent string
	// UntaggedVLAN is the tag of a port that has a Parent, and otherwise the switch's business.
	UntaggedVLAN int
	// TaggedVLANs reach the port with their tags. If there is one and no UntaggedVLAN, it carries the port's addresses.
	TaggedVLANs []int
	MTU         int
	// Addresses are IPv4 and IPv6 addresses, with or without prefix lengths.
	Addresses []Value
	// ManagementOnly marks the BMC's port, whose address is the default of [BMC].Address.
	ManagementOnly bool
}
