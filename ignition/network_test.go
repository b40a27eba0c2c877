package ignition

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	nic1, nic2 = "MACAddress=52:54:00:00:00:02", "MACAddress=52:54:00:00:01:02"
	ofSubnet   = " DNS=192.0.2.253 NTP=192.0.2.1"
	viaGateway = " [Route] Gateway=192.0.2.254"
)

// networkFiles has a line for each of the node's files.
func networkFiles(t *testing.T, n Node) (lines []string) {
	files := parser(t)(Disk(n)).files
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if name, ok := strings.CutPrefix(path, NetworkDir); ok {
			lines = append(lines, strings.Join(append([]string{strings.Replace(name, "-pilotlight", "", 1)}, strings.Fields(files[path])...), " "))
		}
	}
	return lines
}

func TestNetwork(t *testing.T) {
	isolated := exampleNode(t, 1)
	isolated.Rack.Network.Subnets[0] = inventory.Subnet{CIDR: isolated.Rack.Network.Subnets[0].CIDR, MTU: 9000}
	guest := exampleNode(t, 2)
	guest.Rack.Network.DHCP = inventory.DHCPProxy
	for name, tc := range map[string]struct {
		node Node
		want []string
	}{
		"an address alone": {exampleNode(t, 0), []string{
			"10-boot.network [Match] MACAddress=52:54:00:00:00:01 Type=ether [Network] Address=192.0.2.11/24" + ofSubnet + viaGateway,
		}},
		"under another DHCP server": {guest, []string{
			"10-boot.network [Match] MACAddress=52:54:00:00:00:03 Type=ether [Network] DHCP=ipv4 [DHCPv4] ClientIdentifier=mac UseMTU=true " +
				"UseDNS=true",
		}},
		"no gateway or DNS, booted by its second NIC": {isolated, []string{
			"10-boot.network [Match] " + nic2 + " Type=ether [Network] Address=192.0.2.21/24 DNS=192.0.2.1 Domains=demo.internal NTP=192.0.2.1 " +
				"[Link] MTUBytes=9000 [Route] Destination=10.96.0.0/16 Scope=link",
			"12-spare.network [Match] " + nic1 + " Type=ether [Link] Unmanaged=yes",
		}},
		"a bond with a VLAN": {nodeWith(t, `interfaces:
  boot: {search: example.com}
  bond0: {bond: {mode: 802.3ad, lacpRate: fast, hashPolicy: layer3+4}, mtu: 9000}
  data:
    vlan: {id: 100}
    addresses: [198.51.100.2/24, "2001:db8::2/64"]
    routes: [{to: 203.0.113.0/24, via: 198.51.100.1, metric: 5}, {to: default, via: "fe80::1"}]`), []string{
			"10-bond0.netdev [NetDev] Name=bond0 Kind=bond " + nic2 + " [Bond] Mode=802.3ad MIIMonitorSec=100ms TransmitHashPolicy=layer3+4 " +
				"LACPTransmitRate=fast",
			"10-bond0.network [Match] Name=bond0 [Network] Address=192.0.2.21/24 DNS=192.0.2.253 Domains=example.com NTP=192.0.2.1 VLAN=data " +
				"[Link] MTUBytes=9000" + viaGateway,
			"10-bond0@members.network [Match] " + nic1 + " " + nic2 + " Type=ether [Network] Bond=bond0",
			"10-data.netdev [NetDev] Name=data Kind=vlan [VLAN] Id=100",
			"10-data.network [Match] Name=data [Network] Address=198.51.100.2/24 Address=2001:db8::2/64 " +
				"[Route] Destination=203.0.113.0/24 Gateway=198.51.100.1 Metric=5 [Route] Gateway=fe80::1",
		}},
		"the address on a VLAN, and the way out on another NIC": {nodeWith(t, `interfaces:
  rack: {vlan: {id: 2}, addresses: 192.0.2.21/24}
  wan: {mac: 52:54:00:00:00:02, addresses: 198.51.100.2/24, gateway: 198.51.100.1}
  lab: {device: eno3, dhcp: true}`), []string{
			"10-boot.network [Match] " + nic2 + " Type=ether [Network] LinkLocalAddressing=no VLAN=rack",
			"10-rack.netdev [NetDev] Name=rack Kind=vlan [VLAN] Id=2",
			"10-rack.network [Match] Name=rack [Network] Address=192.0.2.21/24" + ofSubnet,
			"10-wan.network [Match] " + nic1 + " Type=ether [Network] Address=198.51.100.2/24 [Route] Gateway=198.51.100.1",
			"11-lab.network [Match] Name=eno3 [Network] DHCP=ipv4 [DHCPv4] ClientIdentifier=mac UseMTU=true UseDNS=true RouteMetric=2048",
		}},
		"the address on a NIC that is known by name": {nodeWith(t, "interfaces: {main: {device: eno1, addresses: 192.0.2.21/24}}"), []string{
			"11-main.network [Match] Name=eno1 [Network] Address=192.0.2.21/24" + ofSubnet + viaGateway,
			"12-spare.network [Match] " + nic1 + " " + nic2 + " Type=ether [Link] Unmanaged=yes",
		}},
	} {
		if diff := cmp.Diff(tc.want, networkFiles(t, tc.node)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestEveryBondModeHasItsMACPinned(t *testing.T) {
	for mode := range strings.FieldsSeq("balance-rr active-backup balance-xor broadcast 802.3ad balance-tlb balance-alb") {
		files := networkFiles(t, nodeWith(t, "interfaces: {b: {bond: {mac: '02:00:00:00:00:09', mode: "+mode+"}}}"))
		if !strings.Contains(files[0], "MACAddress=02:00:00:00:00:09 [Bond] Mode="+mode) || !strings.Contains(files[2], "02:00:00:00:00:09") {
			t.Errorf("got %q", files)
		}
	}
}
