package helm

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
)

// CheckServiceAddresses refuses a metallb.addresses that overlaps itself or an address that
// the rack file names: MetalLB would give that to a Service, and answer ARP for it.
// It is no part of [CheckValues], so that a rack that is stored already can still be pushed.
func CheckServiceAddresses(rack *inventory.Rack) (problems []inventory.Problem) {
	pools := servicePools(rack)
	if len(pools) == 0 {
		return nil
	}
	used := addressesOf(rack)
	for _, pool := range pools {
		problems = append(problems, used.overlaps(pool)...)
		if addr, subnet := nonHostIn(pool.AddressRange, rack.Network.Subnets); addr.IsValid() {
			message := fmt.Sprintf("%s includes %s, which is no host address of %s, so a Service that gets it cannot be reached; "+
				"write a range without it", pool.text, addr, subnet)
			problems = append(problems, inventory.Problem{Path: pool.owner, Message: message, Warning: true})
		}
		used = append(used, pool)
	}
	return problems
}

// CheckApplianceAddresses does the same for the appliance's addresses, which the rack file need not name.
func CheckApplianceAddresses(addrs []netip.Addr) inventory.Check {
	var used usedAddresses
	used.addAddrs("this host's address", addrs...)
	return func(rack *inventory.Rack) []inventory.Problem { return collect.Flat(servicePools(rack), used.overlaps) }
}

// servicePools returns the entries of metallb.addresses, less those that the chart's schema refuses.
func servicePools(rack *inventory.Rack) (pools usedAddresses) {
	if rack.Kubernetes == nil || rack.Platform.Chart != nil {
		return nil
	}
	metallb, _ := rack.Platform.Values["metallb"].(map[string]any)
	entries, _ := metallb["addresses"].([]any)
	for i, entry := range entries {
		text, _ := entry.(string)
		pools.addRange(fmt.Sprintf("platform.values.metallb.addresses[%d]", i), text)
	}
	return pools
}

// nonHostIn returns a subnet's network or broadcast address, if the pool has one.
func nonHostIn(pool charts.AddressRange, subnets []inventory.Subnet) (netip.Addr, netip.Prefix) {
	for _, subnet := range subnets {
		whole, err := charts.ParseAddressRange(subnet.CIDR.String())
		for _, addr := range []netip.Addr{whole.First, whole.Last} {
			if err == nil && pool.Overlaps(charts.AddressRange{First: addr, Last: addr}) {
				return addr, subnet.CIDR
			}
		}
	}
	return netip.Addr{}, netip.Prefix{}
}

type usedRange struct {
	charts.AddressRange
	text, owner string
}

// usedAddresses takes fields as they are, and passes over those that are empty or hold a host name.
type usedAddresses []usedRange

func (u *usedAddresses) addRange(owner, text string) {
	if parsed, err := charts.ParseAddressRange(text); err == nil {
		*u = append(*u, usedRange{parsed, text, owner})
	}
}

func (u *usedAddresses) addAddrs(owner string, addrs ...netip.Addr) {
	for _, addr := range addrs {
		if addr.IsValid() {
			*u = append(*u, usedRange{charts.AddressRange{First: addr, Last: addr}, addr.String(), owner})
		}
	}
}

func (u *usedAddresses) addHosts(owner string, hosts ...string) {
	for _, host := range hosts {
		addr, _ := netip.ParseAddr(host)
		u.addAddrs(owner, addr)
	}
}

func (u *usedAddresses) addURLs(owner string, urls ...string) {
	for _, text := range urls {
		if parsed, err := url.Parse(text); err == nil {
			u.addHosts(owner, parsed.Hostname())
		}
	}
}

// overlaps reports an address once, however many fields name it.
func (u *usedAddresses) overlaps(pool usedRange) (problems []inventory.Problem) {
	reported := map[charts.AddressRange]bool{}
	for _, used := range *u {
		if pool.Overlaps(used.AddressRange) && !reported[used.AddressRange] {
			reported[used.AddressRange] = true
			message := fmt.Sprintf("%s overlaps %s, %s, which MetalLB could give to a Service; use addresses that nothing else has",
				pool.text, used.owner, used.text)
			problems = append(problems, inventory.Problem{Path: pool.owner, Message: message})
		}
	}
	return problems
}

// addressesOf lists every address that a rack with Kubernetes names.
func addressesOf(rack *inventory.Rack) (used usedAddresses) {
	for i, subnet := range rack.Network.Subnets {
		at := fmt.Sprintf("network.subnets[%d].", i)
		used.addAddrs(at+"gateway", subnet.Gateway)
		used.addRange(at+"pool", subnet.Pool.String())
		used.addAddrs(at+"dns", subnet.DNS...)
		used.addAddrs(at+"ntp", subnet.NTP...)
	}
	k := rack.Kubernetes
	used.addAddrs("kubernetes.endpoint", k.Endpoint.Addr())
	used.addAddrs("kubernetes.balancer.address", k.Balancer.Address)
	used.addRange("kubernetes.podCIDR", k.PodCIDR.String())
	used.addRange("kubernetes.serviceCIDR", k.ServiceCIDR.String())
	ofMachine := map[string]string{} // A message names the machine, and not its place in the file.
	for i, m := range rack.Machines {
		at := m.Name + "'s "
		ofMachine[inventory.MachinePath(i)+"."] = at
		used.addAddrs(at+"address", m.Address)
		if m.BMC != nil {
			used.addURLs(at+"bmc.address", m.BMC.Address)
		}
	}
	for at, settings := range rack.Levels() {
		used.addSettings(cmp.Or(ofMachine[at], at), settings)
	}
	for _, m := range rack.Machines {
		used.addAddrs(m.Name+"'s interfaces", rack.OtherAddresses(m)...) // Those from networks are at no level.
	}
	used.addHosts("kubernetes.certSANs", k.CertSANs...)
	if k.OIDC != nil {
		used.addURLs("kubernetes.oidc.issuerURL", k.OIDC.IssuerURL)
	}
	up := rack.Upstreams
	used.addURLs("upstreams", up.Flatcar, up.FlatcarUpdates, up.FlatcarKey, up.Sysexts, up.IPXE)
	used.addURLs("upstreams.registries", slices.Sorted(maps.Values(up.Registries))...)
	used.addURLs("upstreams.charts", slices.Sorted(maps.Values(up.Charts))...)
	for i, chart := range rack.Charts {
		used.addURLs(fmt.Sprintf("charts[%d].repository", i), chart.Repository)
	}
	// The name of an image begins with its registry.
	used.addURLs("kubernetes.imageRepository", "//"+k.ImageRepository)
	for i, image := range rack.Images {
		used.addURLs(fmt.Sprintf("images[%d]", i), "//"+image)
	}
	gitURL, _, _ := unstructured.NestedString(rack.Platform.Values, "customizer", "source", "url")
	used.addURLs("platform.values.customizer.source.url", gitURL)
	return used
}

func (u *usedAddresses) addSettings(at string, s inventory.Settings) {
	for name, link := range collect.InOrder(s.Interfaces) {
		path := at + "interfaces." + name
		for _, prefix := range link.Addresses {
			u.addAddrs(path+".addresses", prefix.Addr())
		}
		u.addAddrs(path+".gateway", link.Gateway)
		u.addAddrs(path+".dns", link.DNS...)
		for _, route := range link.Routes {
			u.addAddrs(path+".routes", route.Via)
		}
	}
	u.addURLs(at+"proxy", s.Proxy.HTTP, s.Proxy.HTTPS)
	for name, extension := range collect.InOrder(s.Sysexts) {
		u.addURLs(at+"sysexts."+name, extension.URL)
	}
	for name, registry := range collect.InOrder(s.Containerd.Registries) {
		u.addURLs(at+"containerd.registries."+name, append([]string{"//" + name}, registry.Mirrors...)...)
	}
}
