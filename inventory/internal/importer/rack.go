package importer

import (
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
)

// rack is what a source says. Values that need no more thought are nodes already.
type rack struct {
	report
	// refused has a note for each machine and subnet that an earlier draft has shown to be invalid, by its id.
	refused map[string]inventory.Problem
	hosts   []*host
	objects map[objectName]field
	// directives are those that have been reported as not imported.
	directives map[string]bool
	// tagged has dnsmasq's options by the tag that they are for.
	tagged map[string]options

	name, domain, dhcp        *node
	proxy, install, upstreams *node
	containerd                *node
	// keyFile is where the source says that the public SSH key is.
	keyFile      string
	cluster      cluster
	subnets      []*subnet
	groups       []*group
	groupsByName map[string]*group
	machines     []*machine
}

func newRack(refused map[string]inventory.Problem) *rack {
	return &rack{
		report: report{strict: map[string]bool{}}, refused: refused, objects: map[objectName]field{},
		directives: map[string]bool{}, tagged: map[string]options{}, groupsByName: map[string]*group{},
	}
}

type cluster struct {
	version, endpoint, balancer, pods, services *node
	settings                                    []*node
}

type group struct {
	name     string
	at       place
	todo     string
	settings []*node
}

type machine struct {
	id string
	at place
	// name and hostname are as the source spells them.
	name, hostname          *node
	macs                    []*node
	roles                   []inventory.Role
	rolesAt                 place
	rolesToDo               string
	groups                  []*node
	arch, serial, disk, bmc *node
	settings                []*node

	address, gateway address
	dns              []address
	subnet           *subnet
	boot             nic
	nics             []*nic
	// carrier is the one of nics that has the address, if the NIC that netboots has not.
	carrier *nic
}

type nic struct {
	name              string
	at                place
	mac, device, bond *node
	vlan, mtu         int
	parent            string
	dhcp              bool
	addresses         []address
	gateway           address
	dns               []address
	search            []*node
	routes            []*node
	todo              string
}

type subnet struct {
	cidr     netip.Prefix
	at       place
	guessed  bool
	tag      string
	gateway  address
	dns, ntp []address
	mtu      *node
	pool     pool
}

// pool is a range of addresses, with both its ends.
type pool struct {
	first, last netip.Addr
	at          place
	shrunk      bool
}

// group returns the group that the source calls name, and defines it if need be.
func (r *rack) group(name string, at place) *group {
	name = dnsLabel(name)
	if r.groupsByName[name] == nil {
		r.groupsByName[name] = &group{name: name, at: at}
		r.groups = append(r.groups, r.groupsByName[name])
	}
	return r.groupsByName[name]
}

func (r *rack) join(m *machine, groupName string, at place) {
	name := dnsLabel(groupName)
	if name == "" {
		r.dropf(at, "the group %q has no ASCII letter or digit to name it by", groupName)
	} else if !slices.ContainsFunc(m.groups, func(n *node) bool { return n.text == name }) {
		m.groups = append(m.groups, word(r.group(name, at).name, at))
	}
}
