package importer

import (
	"cmp"
	"fmt"
	"math/bits"
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// flatcarVersion is the release that a draft names.
const flatcarVersion = "4593.2.5"

// tree lays the rack out as a rack file. Nothing in it may depend on how the
// source was saved, so comments name no file, line or column.
func (r *rack) tree() *node {
	hostname := r.settleNames()
	network := r.networkNode()
	machines := collect.Map(r.machines, r.machineNode)
	r.share(machines)
	groups := collect.Map(r.groups, func(g *group) *node {
		return cmp.Or(mapping(g.settings...), &node{kind: kindMapping}).as(g.name).from(g.at).check(g.todo)
	})
	key := "add your public SSH key, if you want to log in as core"
	if r.keyFile != "" {
		key = fmt.Sprintf("add the public SSH key from %q, if you want to log in as core", r.keyFile)
	}
	return mapping(
		own("pilotlight/v1").as("apiVersion"),
		own("Rack").as("kind"),
		cmp.Or(r.name, own("rack").check("name the rack; the cluster takes the same name")).as("name"),
		network.as("network"),
		mapping(own("stable").as("channel"), own(flatcarVersion).as("version").check("check the Flatcar release, which is a default")).as("os"),
		r.upstreams.as("upstreams"),
		hostname.as("hostname"),
		mapping(blank(key).as("authorizedKeys")).as("ssh"),
		r.proxy.as("proxy"),
		r.install.as("install"),
		r.containerd.as("containerd"),
		r.kubernetesNode().as("kubernetes"),
		mapping(groups...).as("groups"),
		list(machines...).as("machines"),
	)
}

func (r *rack) networkNode() *node {
	subnets := collect.Map(r.subnets, (*subnet).node)
	hasPool := slices.ContainsFunc(r.subnets, func(s *subnet) bool { return s.pool.first.IsValid() })
	if len(subnets) == 0 {
		// No appliance is on this network, so none serves the rack until it is changed.
		subnets = append(subnets, mapping(own("192.0.2.0/24").as("cidr")).check("replace this example with the machines' network"))
	}
	switch {
	case r.dhcp != nil:
	case !hasPool && slices.ContainsFunc(r.machines, func(m *machine) bool { return !m.address.IsValid() }):
		r.dhcp = own("proxy").check("some machines have no address, so this leaves addresses to your DHCP server; " +
			"if there is none, use server and add a pool")
	default:
		r.dhcp = own("server").check("use proxy if another DHCP server stays on this network")
	}
	return mapping(r.dhcp.as("dhcp"), r.domain.as("domain"), list(subnets...).as("subnets"))
}

func (s *subnet) node() *node {
	var leases *node
	if s.pool.first.IsValid() {
		leases = word(s.pool.first.String()+"-"+s.pool.last.String(), s.pool.at)
	}
	if s.pool.shrunk {
		leases = leases.check("check the pool, which was shrunk to leave the fixed addresses out")
	}
	n := mapping(
		word(s.cidr.String(), s.at).as("cidr"),
		cmp.Or(s.gateway.node(), blank("add the router, if the subnet has one")).as("gateway"),
		addressList(s.dns).as("dns"),
		addressList(s.ntp).as("ntp"),
		s.mtu.as("mtu"),
		leases.as("pool"),
	).from(s.at)
	n.id = s.cidr.String()
	if s.guessed {
		return n.check(fmt.Sprintf("check the prefix length: /%d is a guess", s.cidr.Bits()))
	}
	return n
}

func (r *rack) kubernetesNode() *node {
	if len(r.withRole(inventory.ControlPlane)) == 0 {
		return blank("for a cluster, add a version here and give a machine the role control-plane; as it is, only Flatcar is installed")
	}
	c := r.cluster
	if c.pods == nil && c.services == nil {
		c.pods, c.services = r.clusterRanges()
	}
	return mapping(append([]*node{
		cmp.Or(c.version, own(inventory.SuggestedKubernetes).check("check the Kubernetes release, which is a default")).as("version"),
		r.endpointNode().as("endpoint"),
		c.balancer.as("balancer"),
		c.pods.as("podCIDR"),
		c.services.as("serviceCIDR"),
	}, c.settings...)...)
}

// endpointNode falls back on a machine's own address, since no other is known to be free.
func (r *rack) endpointNode() *node {
	given := r.cluster.endpoint
	if given != nil && given.kind != kindBlank || r.cluster.balancer != nil {
		return given
	}
	holders := r.front()
	first := holders[0]
	if given == nil && len(holders) == 1 {
		return nil
	}
	todo := "use a free address in the subnet, or your balancer's, so that the API outlives any one machine"
	if given != nil {
		todo = given.todo
	}
	if !first.address.IsValid() {
		return blank(todo)
	}
	return own(first.address.String()).check(fmt.Sprintf("%s; this is %s's own address", todo, first.name.text))
}

// clusterRanges returns nothing where the rack file's default, the first choice, will do.
func (r *rack) clusterRanges() (pods, services *node) {
	taken := collect.Map(r.subnets, func(s *subnet) netip.Prefix { return s.cidr })
	pick := func(length int, choices ...string) *node {
		for i, choice := range choices {
			cidr := netip.PrefixFrom(netip.MustParseAddr(choice), length).Masked()
			if slices.ContainsFunc(taken, cidr.Overlaps) {
				continue
			}
			taken = append(taken, cidr)
			if i == 0 && length == 16 {
				return nil
			}
			return own(cidr.String()).check("check that nothing else uses this range; the default does not suit these machines")
		}
		return blank("add a range that nothing else uses; the default does not suit these machines")
	}
	services = pick(16, "10.96.0.0", "172.30.0.0", "198.18.0.0")
	// Each machine takes a /24.
	pods = pick(min(16, 24-bits.Len(uint(len(r.machines)-1))), "10.244.0.0", "100.64.0.0", "172.16.0.0")
	return pods, services
}

func (r *rack) machineNode(m *machine) *node {
	addr, disk := m.address.node().check(m.address.todo), m.disk.inline()
	holdsKeys := m.has(inventory.ControlPlane) || m.has(inventory.Etcd)
	if addr == nil && (holdsKeys || m.has(inventory.LoadBalancer)) && r.dhcp.text != "server" {
		addr = blank("add an address: this role needs a fixed one")
	}
	if holdsKeys && m.serial == nil && (disk == nil || !slices.ContainsFunc(disk.items, func(n *node) bool { return n.key != "path" })) {
		disk = cmp.Or(disk, blank("")).check("add the disk's serial or wwn; " +
			"without one, this machine gets the cluster's keys only once you approve it")
	}
	nics := []*node{m.nicNode(&m.boot).as("boot")}
	for _, n := range m.nics {
		nics = append(nics, m.nicNode(n).as(n.name))
	}
	macs := blank("add the MAC address of the NIC that netboots")
	if m.bmc != nil {
		macs.todo = "" // Discovery finds a machine by its BMC.
	}
	entry := mapping(append([]*node{
		m.name.check("").as("name"),
		m.hostname.as("hostname"),
		cmp.Or(list(m.macs...).inline(), macs).as("macs"),
		m.arch.as("arch"),
		m.rolesNode().as("roles"),
		addr.as("address"),
		m.serial.as("serial"),
		disk.as("disk"),
		m.bmc.as("bmc"),
		cmp.Or(list(m.groups...), blank("")).inline().as("groups"),
		mapping(nics...).as("interfaces"),
	}, m.settings...)...).from(m.at).check(m.name.todo)
	entry.id, entry.flow = m.id, entry.field("butane") == nil
	return entry
}

// numberedIn returns the address that a group's network would give the machine. That must not change when a guess is corrected.
func (m *machine) numberedIn(network netip.Prefix) netip.Prefix {
	if m.subnet == nil || m.subnet.guessed {
		return netip.Prefix{}
	}
	rack := inventory.Rack{Network: inventory.Network{Subnets: []inventory.Subnet{{CIDR: m.subnet.cidr}}}}
	numbered, _ := rack.AddressIn(network, inventory.Machine{Address: m.address.Addr})
	return numbered
}

func (m *machine) nicNode(n *nic) *node {
	var dhcp, parent *node
	if n.parent != inventory.BootInterface {
		parent = own(n.parent)
	}
	if n.dhcp {
		dhcp = literal("true", n.at)
	}
	var addresses, networks []*node
	for _, a := range n.addresses {
		if network := a.prefix().Masked(); (n.vlan != 0 || n.bond != nil) && m.numberedIn(network) == a.prefix() {
			networks = append(networks, word(network.String(), a.at))
		} else {
			addresses = append(addresses, word(a.prefix().String(), a.at))
		}
	}
	return mapping(
		n.mac.as("mac"),
		n.device.as("device"),
		n.bond.as("bond"),
		mapping(number(n.vlan, n.at).as("id"), parent.as("parent")).as("vlan"),
		dhcp.as("dhcp"),
		list(addresses...).inline().as("addresses"),
		list(networks...).inline().as("networks"),
		n.gateway.node().as("gateway"),
		list(n.routes...).as("routes"),
		addressList(n.dns).as("dns"),
		list(n.search...).inline().as("search"),
		number(n.mtu, n.at).as("mtu"),
	).from(n.at).check(n.todo)
}
