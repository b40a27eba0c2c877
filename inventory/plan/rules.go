package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// rule says what a change to a field, or to anything below it, does.
type rule struct {
	// onDisk is true if an install writes the field. [costOf] says what changes it afterwards.
	onDisk bool
	// upgrades is true if an upgrade brings it to installed machines.
	upgrades bool
	// inCluster is true if it cannot change once the cluster has been started.
	inCluster bool
	// untilInit lets it be corrected all the same, between attempts at kubeadm init.
	untilInit bool
	// ofCluster is true of a setting that an upgrade changes once the cluster has been initialised.
	ofCluster bool
	// caution is shown with a change that installed machines lack.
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
		onDisk: true, caution: "the appliance changes at once, but these machines expect the old setting until they are changed too",
	}
	inBoth    = rule{onDisk: true, inCluster: true}
	ofCluster = rule{inCluster: true, untilInit: true, ofCluster: true}
)

// rules has an entry for every field. The longest that fits a path counts.
var rules = map[string]rule{
	"apiVersion": live, "kind": live, "name": live, "enrolment": live,
	"discovery": live, "deadlines": live, "serial": live, "bmc": live, "switchPorts": live,
	"upstreams": live, "images": live, "charts": live, "platform": live, "upkeep": live,
	"os": live, "os.version": {upgrades: true},

	"network.dhcp": live, "network.domain": baked, "network.serveDNS": baked, "network.serveNTP": baked,
	"network.subnets": onDisk, "network.subnets.pool": live,

	"kubernetes": {inCluster: true, untilInit: true}, "topology": inCluster, "kubernetes.podCIDR": inCluster,
	"kubernetes.endpoint": inCluster, "kubernetes.balancer": inCluster, "kubernetes.balancer.haproxy": live,
	"kubernetes.version": {upgrades: true, inCluster: true}, "kubernetes.imageRepository": inBoth, "kubernetes.serviceCIDR": inBoth,
	"kubernetes.certSANs": ofCluster, "kubernetes.apiServerArgs": ofCluster, "kubernetes.controllerManagerArgs": ofCluster,
	"kubernetes.schedulerArgs": ofCluster, "kubernetes.eventRateLimits": ofCluster, "kubernetes.oidc": ofCluster,
	"kubernetes.audit": ofCluster, "kubernetes.tlsCipherSuites": ofCluster, "kubernetes.encryptAtRest": ofCluster,
	"kubernetes.proxyMode": ofCluster, "kubernetes.kubelet": ofCluster, "kubernetes.kubeProxy": ofCluster, "kubernetes.patches": ofCluster,

	"ssh": live, "sysctls": live, "labels": live, "annotations": live, "taints": live,
	"boot": live, "install.kexec": live, "groups": live,
	"arch": onDisk, "hostname": onDisk, "interfaces": onDisk, "proxy": onDisk, "trustedCAs": onDisk,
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

// differing lists, sorted, the keys whose values are not the same.
func differing[K ~string, T any](before, after map[K]T, same func(T, T) bool) (keys []K) {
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
