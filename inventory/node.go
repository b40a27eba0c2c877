package inventory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// KubernetesSysext is the extension that holds kubeadm and the kubelet.
const KubernetesSysext = "kubernetes"

// Duty is a part that a machine plays in the cluster. Its roles and the topology decide which it has.
type Duty string

// The duties.
const (
	DutyNode         Duty = "node"
	DutyControlPlane Duty = "control-plane"
	DutyEtcd         Duty = "etcd"
	DutyHAProxy      Duty = "haproxy"
	DutyKeepalived   Duty = "keepalived"
)

// controlPlaneTaint is the one that kubeadm would give.
var controlPlaneTaint = Taint{Key: "node-role.kubernetes.io/control-plane", Effect: "NoSchedule"}

// HostnameOf returns the machine's host name.
func (r *Rack) HostnameOf(m Machine) string { return HostnameOf(m, r.SettingsOf(m).Hostname) }

// HostnameOf returns the host name that a pattern gives m. The empty pattern means "{name}".
func HostnameOf(m Machine, pattern string) string {
	return strings.ToLower(strings.ReplaceAll(cmp.Or(pattern, "{name}"), "{name}", m.Name))
}

// KubernetesOf returns the cluster that m is a Node of, or nil.
func (r *Rack) KubernetesOf(m Machine) *Kubernetes {
	if !m.Has(ControlPlane) && !m.Has(Worker) {
		return nil
	}
	return r.Kubernetes
}

// SysextsOf returns the system extensions that m's roles call for, with those of its settings laid over them.
func (r *Rack) SysextsOf(m Machine) map[string]Extension {
	ofRoles := map[string]Extension{}
	if k := r.KubernetesOf(m); k != nil {
		ofRoles[KubernetesSysext] = Extension{Version: "v" + k.Version}
	}
	if r.Topology().Holds(m) {
		ofRoles["keepalived"] = Extension{Version: "v2.3.1"}
	}
	if r.Kubernetes != nil && m.Has(LoadBalancer) {
		ofRoles["haproxy"] = Extension{Version: "3.4.2"}
	}
	return collect.Merge(ofRoles, r.SettingsOf(m).Sysexts, collect.Replace)
}

// DutiesOf lists what m's disk must be made for.
func (r *Rack) DutiesOf(m Machine) (duties []Duty) {
	t := r.Topology()
	for duty, due := range map[Duty]bool{
		DutyNode: r.KubernetesOf(m) != nil, DutyControlPlane: r.Kubernetes != nil && m.Has(ControlPlane), DutyEtcd: t.RunsEtcd(m),
		DutyHAProxy: r.Kubernetes != nil && m.Has(LoadBalancer), DutyKeepalived: t.Holds(m),
	} {
		if due {
			duties = append(duties, duty)
		}
	}
	slices.Sort(duties)
	return duties
}

// TaintsOf returns the taints of m's Node. A control plane that is no worker keeps ordinary pods off.
func (r *Rack) TaintsOf(m Machine) []Taint {
	taints := r.SettingsOf(m).Taints
	if m.Has(ControlPlane) && !m.Has(Worker) && !slices.ContainsFunc(taints, controlPlaneTaint.SameSlot) {
		return append([]Taint{controlPlaneTaint}, taints...)
	}
	return taints
}

// ProxyOf returns the machine's proxy settings, with everything that must not go through it.
func (r *Rack) ProxyOf(m Machine) Proxy {
	proxy := r.SettingsOf(m).Proxy
	if proxy.HTTP == "" && proxy.HTTPS == "" {
		return Proxy{}
	}
	direct := []string{"localhost", "127.0.0.0/8", "::1", "." + r.Network.Domain, OwnRegistry}
	for _, subnet := range r.Network.Subnets {
		direct = append(direct, subnet.CIDR.String())
	}
	if k := r.Kubernetes; k != nil {
		direct = append(direct, k.PodCIDR.String(), k.ServiceCIDR.String(), ".svc", ".cluster.local")
		if host := k.Endpoint.Host(); host != "" {
			direct = append(direct, host)
		}
	}
	// Other tools take one string with commas, and people carry that over.
	more := strings.Fields(strings.ReplaceAll(strings.Join(proxy.NoProxy, ","), ",", " "))
	// Nearly all that a node fetches is by HTTPS, so one proxy is meant for both.
	return Proxy{HTTP: proxy.HTTP, HTTPS: cmp.Or(proxy.HTTPS, proxy.HTTP), NoProxy: append(direct, more...)}
}
