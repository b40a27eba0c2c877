package rackfile

import (
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/internal/componentconfig"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

const (
	// ClusterKubeletPath is where a rack file has the kubelet settings of the whole cluster.
	ClusterKubeletPath = "kubernetes.kubelet"
	// maxPodNameServers is as many as the kubelet takes from a Node's resolv.conf.
	maxPodNameServers = 3
)

// kubeletSysctls are those that the kubelet sets at each start, or with
// protectKernelDefaults insists on. The kernel's own values of the last three are right.
var kubeletSysctls = []struct{ name, value string }{
	{"vm.overcommit_memory", "1"}, {"kernel.panic", "10"}, {"kernel.panic_on_oops", "1"},
	{"vm.panic_on_oom", "0"}, {"kernel.keys.root_maxkeys", "1000000"}, {"kernel.keys.root_maxbytes", "25000000"},
}

// kubeletFaults finds the names and types that the rack's kubelet does not know.
func (v *validator) kubeletFaults(fields map[string]any) []yamldoc.Fault {
	if len(fields) == 0 {
		return nil
	}
	faults := componentconfig.CheckKubelet(fields)
	for name, since := range collect.InOrder(componentconfig.KubeletFieldSince) {
		if _, set := fields[name]; set && v.rack.Kubernetes != nil && inventory.Older(v.rack.Kubernetes.Version, since) {
			faults = append(faults, yamldoc.Fault{Path: name, Message: "is unknown to Kubernetes before " + since + "; remove it"})
		}
	}
	return faults
}

func (v *validator) componentFaults(path string, faults []yamldoc.Fault) {
	for _, fault := range faults {
		v.Addf(path+"."+fault.Path, "%s", fault.Message)
	}
}

func (v *validator) kubeProxy(k *inventory.Kubernetes) {
	const path = "kubernetes.kubeProxy"
	v.componentFaults(path, componentconfig.CheckKubeProxy(k.KubeProxy))
	mode, _ := k.KubeProxy["mode"].(string)
	optionalOneOf(v, path+".mode", mode, "iptables", "ipvs", "nftables")
	switch {
	case k.ProxyMode == "none" && mode != "":
		v.Warnf(path, "is ignored, since proxyMode is none")
	case k.ProxyMode != "" && mode != "" && mode != k.ProxyMode:
		v.Warnf("kubernetes.proxyMode", "is ignored, since kubeProxy.mode is %s", mode)
	}
}

// kubelets checks each Node's settings, as it inherits them.
func (v *validator) kubelets(k *inventory.Kubernetes) {
	v.componentFaults(ClusterKubeletPath, v.kubeletFaults(k.Kubelet))
	if k.Kubelet["rotateCertificates"] == false {
		v.Warnf(ClusterKubeletPath+".rotateCertificates", "is ignored, since kubeadm always turns it on")
	}
	ofCluster := componentconfig.MergeKubelet(k.Kubelet)
	for i, m := range v.rack.Machines {
		if v.rack.KubernetesOf(m) == nil {
			continue
		}
		node := nodeCheck{v, i, v.rack.SettingsOf(m), ofCluster}
		if len(node.settings.Kubelet) > 0 {
			node.kubelet = componentconfig.MergeKubelet(k.Kubelet, node.settings.Kubelet)
		}
		node.refusals()
		node.fitsCluster(k)
		node.sysctls()
		node.nameServers()
	}
}

// nodeCheck is of the machine with an index.
type nodeCheck struct {
	*validator
	index    int
	settings inventory.Settings
	kubelet  *componentconfig.Kubelet
}

// pathOf returns where the Node gets a field of its kubelet from, and whether that is its own settings.
func (n nodeCheck) pathOf(field string) (path string, own bool) {
	top, _, _ := strings.Cut(field, ".")
	sets := func(s inventory.Settings) bool { _, set := s.Kubelet[top]; return set }
	if !sets(n.settings) {
		return ClusterKubeletPath + "." + field, false
	}
	return origin(n.rack, n.index, sets) + "kubelet." + field, true
}

// refusals blames the field that was set nearest to the machine.
func (n nodeCheck) refusals() {
	k := n.rack.Kubernetes
	for _, refusal := range n.kubelet.Refusals {
		if slices.ContainsFunc(refusal, func(f yamldoc.Fault) bool { return k.PatchesKubelet(f.Path) }) {
			continue
		}
		blamed := slices.IndexFunc(refusal, func(f yamldoc.Fault) bool { _, own := n.pathOf(f.Path); return own })
		if blamed < 0 {
			blamed = max(0, slices.IndexFunc(refusal, func(f yamldoc.Fault) bool { return k.Kubelet[f.Path] != nil }))
		}
		path, _ := n.pathOf(refusal[blamed].Path)
		n.Addf(path, "%s", refusal[blamed].Message)
	}
}

// fitsCluster finds what the kubelet accepts, and the rest of the cluster does not go along with.
func (n nodeCheck) fitsCluster(k *inventory.Kubernetes) {
	at := func(field string) string { path, _ := n.pathOf(field); return path }
	const manifests = "/etc/kubernetes/manifests"
	if dir := strings.TrimSuffix(n.kubelet.StaticPodPath, "/"); dir != "" && dir != manifests &&
		n.rack.Machines[n.index].Has(inventory.ControlPlane) {
		n.Addf(at("staticPodPath"), "must be %s on a control plane, since kubeadm writes the API server's pod there", manifests)
	}
	if n.kubelet.CgroupDriver == "cgroupfs" {
		n.Warnf(at("cgroupDriver"), "differs from containerd's, which is systemd, so it is ignored or no pod starts; remove it")
	}
	if domain := strings.TrimSuffix(n.kubelet.ClusterDomain, "."); domain != "" && domain != "cluster.local" {
		n.Warnf(at("clusterDomain"), "is not what CoreDNS serves, which is cluster.local, so pods will not find Services by their short names")
	}
	if bits, allocated := nodeRangeBits(k); allocated && int(n.kubelet.MaxPods) > podAddresses(bits) {
		n.Warnf(at("maxPods"), "is more than the %d addresses of a Node's /%d; lower node-cidr-mask-size in controllerManagerArgs",
			podAddresses(bits), bits)
	}
	_, ownAuthority := k.APIServerArgs["kubelet-certificate-authority"]
	if n.settings.Kubelet["serverTLSBootstrap"] == false && k.Kubelet["serverTLSBootstrap"] != false && !ownAuthority &&
		n.kubelet.TLSCertFile == "" {
		n.Warnf(at("serverTLSBootstrap"), "is false for this Node alone, so the API server will not trust it for logs and exec; set it in %s",
			ClusterKubeletPath)
	}
}

// podAddresses leaves out the range's first and last, and the Node's own.
func podAddresses(bits int) int { return 1<<(32-bits) - 3 }

func (n nodeCheck) sysctls() {
	given := map[string]string{}
	for written, value := range collect.InOrder(n.settings.Sysctls) {
		name := strings.ReplaceAll(written, "/", ".")
		given[name] = value
		at := func() string {
			return origin(n.rack, n.index, func(s inventory.Settings) bool { _, set := s.Sysctls[written]; return set }) + "sysctls." + written
		}
		if name == "net.ipv4.ip_forward" && value == "0" {
			n.Addf(at(), "must be 1 on a Node, or kubeadm refuses to run")
		}
		for _, wanted := range kubeletSysctls {
			if name == wanted.name && value != wanted.value {
				n.Warnf(at(), "is set to %s by the kubelet at each start, and with protectKernelDefaults keeps it from starting", wanted.value)
			}
		}
	}
	if !n.kubelet.ProtectKernelDefaults {
		return
	}
	var missing []string
	for _, wanted := range kubeletSysctls[:3] {
		if given[wanted.name] == "" {
			missing = append(missing, wanted.name+": "+wanted.value)
		}
	}
	if path, _ := n.pathOf("protectKernelDefaults"); len(missing) > 0 {
		n.Warnf(path, "keeps the kubelet from starting, unless sysctls or a snippet set %s", strings.Join(missing, ", "))
	}
}

func (n nodeCheck) nameServers() {
	if n.kubelet.ResolverConfig != nil {
		return
	}
	var path string
	servers := map[string]bool{}
	for name, link := range collect.InOrder(n.settings.Interfaces) {
		for _, server := range link.DNS {
			servers[server.String()] = true
			setsDNS := func(s inventory.Settings) bool { return len(s.Interfaces[name].DNS) > 0 }
			path = origin(n.rack, n.index, setsDNS) + "interfaces." + name + ".dns"
		}
	}
	count := len(servers)
	addr := n.rack.Machines[n.index].Address
	for i, subnet := range n.rack.Network.Subnets {
		if len(servers) == 0 && len(subnet.DNS) > count && (!addr.IsValid() || subnet.CIDR.Contains(addr)) {
			path, count = subnetPath(i)+".dns", len(subnet.DNS)
		}
	}
	if count > maxPodNameServers {
		n.Warnf(path, "gives Nodes more than %d name servers; the kubelet leaves the rest out of pods, and keeps logging a warning",
			maxPodNameServers)
	}
}
