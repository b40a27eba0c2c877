package plan

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// rule says what a change to a field, or to anything below it, does.
type rule struct {
	// onDisk is true if an install fixes the field.
	onDisk bool
	// upgrades is true if an upgrade brings it to installed machines.
	upgrades bool
	// inCluster is true if it cannot change once the cluster has been started.
	inCluster bool
	// untilInit lets it be corrected all the same, between attempts at kubeadm init.
	untilInit bool
	// caution is shown with a change that needs a reinstall.
	caution string
	// satisfied, if set, says whether an installed machine is as m asks. It is
	// for fields that can say the same thing in several ways.
	satisfied func(on lifecycle.Installation, r *inventory.Rack, m inventory.Machine) bool
}

var (
	live      = rule{}
	onDisk    = rule{onDisk: true}
	inCluster = rule{inCluster: true}
	baked     = rule{
		onDisk: true, caution: "the appliance changes at once, but these machines expect the old setting until they are reinstalled",
	}
	inBoth = rule{onDisk: true, inCluster: true}
)

// rules has an entry for every field. The longest that fits a path counts.
var rules = map[string]rule{
	"apiVersion": live, "kind": live, "name": live, "enrolment": live,
	"discovery": live, "deadlines": live, "serial": live, "bmc": live,
	"upstreams": live, "images": live, "charts": live, "platform": live, "upkeep": live,
	"os": live, "os.version": {upgrades: true},

	"network.dhcp": live, "network.domain": baked, "network.serveDNS": baked, "network.serveNTP": baked,
	"network.subnets": onDisk, "network.subnets.pool": live,

	"kubernetes": {inCluster: true, untilInit: true}, "topology": inCluster, "kubernetes.podCIDR": inCluster,
	"kubernetes.endpoint": inCluster, "kubernetes.balancer": inCluster, "kubernetes.balancer.haproxy": live,
	"kubernetes.version": {upgrades: true, inCluster: true}, "kubernetes.imageRepository": inBoth, "kubernetes.serviceCIDR": inBoth,

	"ssh": live, "sysctls": live, "labels": live, "annotations": live, "taints": live,
	"boot": live, "install.kexec": live, "groups": live,
	"arch": onDisk, "hostname": onDisk, "interfaces": onDisk, "proxy": onDisk,
	"containerd": onDisk, "kubelet": onDisk, "sysexts": onDisk, "install": onDisk, "butane": onDisk, "ignition": onDisk,

	"address": {onDisk: true, satisfied: func(on lifecycle.Installation, r *inventory.Rack, m inventory.Machine) bool {
		subnet, _ := r.SubnetOf(on.Address)
		return m.Address == on.Address || !m.Address.IsValid() && subnet.Pool.Contains(on.Address)
	}},
	"macs": {onDisk: true, satisfied: func(on lifecycle.Installation, _ *inventory.Rack, m inventory.Machine) bool {
		return slices.Contains(m.MACs, on.BootMAC)
	}},
	"disk": {onDisk: true, satisfied: func(on lifecycle.Installation, _ *inventory.Rack, m inventory.Machine) bool {
		return m.Disk.Matches(on.Disk)
	}},
	"roles": {onDisk: true, satisfied: func(on lifecycle.Installation, r *inventory.Rack, m inventory.Machine) bool {
		return slices.Equal(r.DutiesOf(m), on.Duties)
	}},
}

var subscript = regexp.MustCompile(`\[.*\]`)

func ruleFor(field string) (rule, bool) {
	if strings.HasPrefix(field, "network.subnets[") {
		field = subscript.ReplaceAllString(field, "")
	}
	for {
		if r, found := rules[field]; found || field == "" {
			return r, found
		}
		field = field[:max(strings.LastIndex(field, "."), 0)]
	}
}

// InstallationOf returns what installing m to disk now would fix. addr is its static address, if any.
func InstallationOf(
	r *inventory.Rack, m inventory.Machine, disk inventory.Disk, addr netip.Addr, bootMAC inventory.MAC,
) *lifecycle.Installation {
	on := &lifecycle.Installation{Disk: disk, Address: addr, Others: r.OtherAddresses(m), BootMAC: bootMAC, Duties: r.DutiesOf(m)}
	on.Fixed = fixedOf(factsOfMachine(r, m, addr))
	if k := r.Kubernetes; k != nil {
		on.Kubernetes = k.Version
	}
	return on
}

// fixedOf keeps digests only, since values can be long, or secret.
func fixedOf(f facts) map[string]string {
	fixed := map[string]string{}
	for field, value := range f {
		if rule, _ := ruleFor(field); rule.onDisk && rule.satisfied == nil {
			fixed[field] = inventory.DigestOf(value)
		}
	}
	return fixed
}

// Drift lists, sorted, the fields in which m differs from what was installed.
func Drift(r *inventory.Rack, m inventory.Machine, on lifecycle.Installation) []string {
	drift := differing(on.Fixed, fixedOf(factsOfMachine(r, m, on.Address)), func(a, b string) bool { return a == b })
	for field, rule := range rules {
		if rule.satisfied != nil && !rule.satisfied(on, r, m) {
			drift = append(drift, field)
		}
	}
	slices.Sort(drift)
	return drift
}

// differing lists, sorted, the keys whose values are not the same.
func differing[T any](before, after map[string]T, same func(T, T) bool) (keys []string) {
	for key, value := range after {
		if !same(before[key], value) {
			keys = append(keys, key)
		}
	}
	for key := range before {
		if _, kept := after[key]; !kept {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
