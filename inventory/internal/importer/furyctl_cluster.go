package importer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

func (f *furyctl) roles(infrastructure furyInfrastructure, in furyKubernetes) {
	if len(in.ControlPlane.Members) == 0 {
		f.missing(controlPlanePath+".members", "needs at least one member")
	}
	balancers := f.members(infrastructure.LoadBalancers.Members, balancersPath+".members", inventory.LoadBalancer)
	if containerd, _ := f.registries(infrastructure.LoadBalancers.Containerd, balancersPath+".containerd"); containerd != nil {
		f.groupOf(balancers, string(inventory.LoadBalancer), []*node{containerd.as("containerd")}, balancersPath)
	}
	f.members(in.Etcd.Members, kubernetesPath+".etcd.members", inventory.Etcd)
	f.controlPlanes(f.members(in.ControlPlane.Members, controlPlanePath+".members", inventory.ControlPlane), in.ControlPlane.furyNodeSettings)

	for i, pool := range in.NodeGroups {
		path := yamldoc.Item(kubernetesPath+".nodeGroups", i)
		members := f.members(pool.Nodes, path+".nodes", inventory.Worker)
		if name := dnsLabel(pool.Name); name == "" {
			f.missing(path+".name", "is required")
		} else if other := f.groupsByName[name]; other != nil {
			f.faultf(f.at(path+".name"), "would be the group %q, as is the one on line %d; rename one", name, other.at.Line)
		} else {
			pool.Labels = withGroupLabels(pool.Labels, pool.Name)
			f.groupOf(members, name, f.nodeSettings(pool.furyNodeSettings, path), path)
		}
	}
	for _, m := range f.machines {
		if len(m.roles) == 0 {
			m.rolesToDo = "check the role: the source gives this node none"
		}
	}
}

func (f *furyctl) members(members []furyMember, path string, r inventory.Role) (machines []*machine) {
	for i, member := range members {
		at := yamldoc.Item(path, i)
		m := f.hosts[strings.ToLower(member.Hostname)]
		if m == nil {
			f.missing(at+".hostname", fmt.Sprintf("%q is not the hostname of any of %s", member.Hostname, nodesPath))
			continue
		}
		m.addRole(r, f.at(at))
		if a := f.address(member.IP, at+".ip"); a.IsValid() {
			f.listed[m] = a
		}
		machines = append(machines, m)
	}
	return machines
}

func (f *furyctl) controlPlanes(members []*machine, in furyNodeSettings) {
	// A list of taints replaces the usual one, which in a rack goes with not being a worker.
	usual := func(t inventory.Taint) bool { return isControlPlaneTaint(t.Key, t.Effect) }
	schedulable := in.Taints != nil && !slices.ContainsFunc(in.Taints, usual)
	settings := f.nodeSettings(in, controlPlanePath)
	for _, m := range members {
		if schedulable {
			m.addRole(inventory.Worker, m.rolesAt)
		}
	}
	if mapping(settings...) != nil {
		f.groupOf(members, string(inventory.ControlPlane), settings, controlPlanePath)
	}
}

func isControlPlaneTaint(key, effect string) bool {
	return key == "node-role.kubernetes.io/control-plane" && effect == "NoSchedule"
}

func (f *furyctl) groupOf(members []*machine, name string, settings []*node, path string) {
	f.group(name, f.at(path)).settings = settings
	for _, m := range members {
		f.join(m, name, f.at(path))
	}
}

// withGroupLabels adds those that furyctl gives a group's nodes, which workloads select by.
func withGroupLabels(labels map[string]string, group string) map[string]string {
	if len(validation.IsValidLabelValue(group)) > 0 {
		return labels
	}
	all := map[string]string{"node.kubernetes.io/role": group, "node-role.kubernetes.io/" + group: ""}
	maps.Copy(all, labels)
	return all
}

func (f *furyctl) nodeSettings(in furyNodeSettings, path string) []*node {
	var taints []*node
	for i, t := range in.Taints {
		at := yamldoc.Item(path+".taints", i)
		key, value, effect := f.word(t.Key, at+".key"), f.word(t.Value, at+".value"), f.word(t.Effect, at+".effect")
		usual := path == controlPlanePath && isControlPlaneTaint(t.Key, t.Effect)
		if !usual && !dynamicValue.MatchString(t.Key+t.Value+t.Effect) {
			taints = append(taints, taint(key, value, effect).from(f.at(at)))
		}
	}
	return []*node{
		mapping(f.kubelet(in.KubeletConfiguration, path+".kubeletConfiguration")...).as("kubelet"),
		mapping(f.textMap(in.Labels, path+".labels")...).as("labels"),
		mapping(f.textMap(in.Annotations, path+".annotations")...).as("annotations"),
		list(taints...).as("taints"),
	}
}

var release = regexp.MustCompile(`^v?((\d+\.\d+)\.\d+)$`)

func (f *furyctl) kubernetes(in furyKubernetes, distribution string) {
	c := &f.cluster
	c.pods = f.field(in.Networking.PodCIDR, kubernetesPath+".networking.podCIDR")
	c.services = f.field(in.Networking.ServiceCIDR, kubernetesPath+".networking.serviceCIDR")

	// The distribution's minor version is that of Kubernetes, but its patch is its own.
	if parts := release.FindStringSubmatch(distribution); parts != nil {
		c.version = own(inventory.SuggestedKubernetes).
			check("check the Kubernetes release, which is a default; the source's distribution comes with " + parts[2])
	}
	if given := f.word(in.Version, kubernetesPath+".version"); given != nil {
		if parts := release.FindStringSubmatch(given.text); parts == nil {
			c.version = given
		} else if slices.Contains(inventory.UsableMinors(), parts[2]) {
			c.version = word(parts[1], given.at)
		} else {
			f.dropf(given.at, "%s cannot be installed; the choices are %s", parts[2], strings.Join(inventory.UsableMinors(), ", "))
		}
	}

	c.settings = f.advanced(in.Advanced)
	f.containerd, f.upstreams = f.registries(in.Advanced.Containerd, advancedPath+".containerd")
}
