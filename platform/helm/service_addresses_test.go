package helm

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
)

const crowdedRack = `
network:
  subnets: [{cidr: 192.0.2.0/24, gateway: 192.0.2.254, dns: [192.0.2.253], ntp: [192.0.2.252], pool: 192.0.2.100-192.0.2.199}]
upstreams: {flatcar: "http://192.0.2.60:8080/flatcar", registries: {docker.io: "https://192.0.2.61"}}
images: ["192.0.2.62:5000/app:1", "busybox:1.37"]
proxy: {http: "http://192.0.2.63:3128", noProxy: [192.0.2.0/24]}
kubernetes: {endpoint: 192.0.2.10, balancer: {address: 192.0.2.9}, certSANs: [api.example.com, 192.0.2.64], podCIDR: 10.244.0.0/16, serviceCIDR: 10.96.0.0/12}
groups:
  storage: {interfaces: {data: {gateway: 198.51.100.1, routes: [{to: 203.0.113.0/24, via: 198.51.100.2}]}}}
machines:
  - name: cp1
    address: 192.0.2.11
    bmc: {address: "ipmi://192.0.2.31"}
    interfaces: {data: {addresses: [198.51.100.11/24, "2001:db8::11/64"]}}
`

func TestServiceAddressesOverlapNothing(t *testing.T) {
	for addresses, want := range map[string]string{
		`192.0.2.224/28, 192.0.2.240-192.0.2.251, 192.0.2.12-192.0.2.30`: ``,
		`198.51.100.128/25, 203.0.113.0/24, "2001:db8::100/120"`:         ``,
		`192.0.2.250-254, 7`: ``, // CheckValues reports these.

		`192.0.2.240/28`:          `network.subnets[0].gateway network.subnets[0].dns network.subnets[0].ntp warning`,
		`192.0.2.199-192.0.2.210`: `network.subnets[0].pool`,
		`192.0.2.90-192.0.2.100`:  `network.subnets[0].pool`,
		`192.0.2.150/32`:          `network.subnets[0].pool`,
		`192.0.2.10/32`:           `kubernetes.endpoint`,
		`"::ffff:192.0.2.10/128"`: `kubernetes.endpoint`,
		`192.0.2.14/29`:           `kubernetes.endpoint kubernetes.balancer.address cp1's address`,
		`192.0.2.31/32`:           `cp1's bmc.address`,
		`198.51.100.8/29`:         `cp1's interfaces.data.addresses`,
		`"2001:db8::/64"`:         `cp1's interfaces.data.addresses`,
		`198.51.100.0/30`:         `groups.storage.interfaces.data.gateway groups.storage.interfaces.data.routes`,
		`10.244.9.0/28`:           `kubernetes.podCIDR`,
		`10.100.0.0/28`:           `kubernetes.serviceCIDR`,
		`192.0.2.60/30`:           `proxy upstreams upstreams.registries images[0]`,
		`192.0.2.64/32`:           `kubernetes.certSANs`,
		`192.0.2.0/30`:            `this host's address warning`,

		`192.0.2.224/28, 192.0.2.239-192.0.2.245`: `platform.values.metallb.addresses[0]`,
	} {
		rack := parse[inventory.Rack](t, crowdedRack+"platform: {values: {metallb: {addresses: ["+addresses+"]}}}")
		problems := append(CheckApplianceAddresses([]netip.Addr{netip.MustParseAddr("192.0.2.1")})(&rack), CheckServiceAddresses(&rack)...)
		var got []string
		for _, p := range problems {
			_, rest, _ := strings.Cut(p.Message, " overlaps ")
			owner, _, _ := strings.Cut(rest, ",")
			if p.Warning {
				owner = "warning"
			}
			got = append(got, owner)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s:\ngot  %s\nwant %s", addresses, problems, want)
		}
	}
}

// A rack that an older release accepted has such addresses, and must keep its pool.
func TestOverlappingServiceAddressesAreStillPushed(t *testing.T) {
	planned, err := preview(t.Context(), builtinCharts, anyCluster, values(`metallb: {addresses: [192.0.2.0/24, 192.0.2.240/28]}`))
	if err != nil || !slices.ContainsFunc(planned, func(p packages.Planned) bool { return p.Name == "metallb-addresses" }) {
		t.Errorf("got %d releases, %v", len(planned), err)
	}
}
