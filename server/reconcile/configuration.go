package reconcile

import (
	"crypto/rand"
	"errors"
	"net/netip"
	"sync"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/haproxy"
	"github.com/pilotlight/pilotlight/platform/helm"
)

const (
	vrrpKey = "vrrp.secret"
	// vrrpSecretBytes is all that VRRP has room for.
	vrrpSecretBytes = 8
)

// Configurator builds the settings that agents apply to running machines.
type Configurator struct {
	store    *store.Store
	assets   *mirror.Mirror
	versions *versions

	mu sync.Mutex
	// vrrp caches the VRRP secret.
	vrrp string
}

// StepFor returns all the settings that can change on an installed machine while it runs.
func (c *Configurator) StepFor(m inventory.Machine) (protocol.ConfigureStep, error) {
	rack, state := c.store.Rack(), c.store.State(m.Name)
	settings, topology := rack.SettingsOf(m), rack.Topology()
	step := protocol.ConfigureStep{SSHKeys: settings.SSH.AuthorizedKeys, Sysctls: settings.Sysctls}
	k := rack.Kubernetes
	if k == nil {
		return step, nil
	}
	endpoint, addr := c.store.Endpoint()
	if addr.IsValid() && !endpoint.Addr().IsValid() {
		step.Hosts = addr.String() + " " + endpoint.Host()
	}
	record, err := c.store.Cluster()
	// A Node keeps every image that it may have to run, so that it works with the appliance off.
	if state.Has(inventory.DutyNode) {
		step.Images = kubeadmImages(rack, state, state.KubernetesVersion())
		if stacksEtcd(rack, state) {
			step.Images = append(step.Images, c.versions.etcdutlImage(rack, state))
		}
		if record.ControllerImage != "" {
			step.Images = append(step.Images, record.ControllerImage)
		}
		step.Images = append(step.Images, c.assets.ChartImages()...)
	}

	if lifecycle.HoldsEtcd(topology, state) {
		step.EtcdutlImage = c.versions.etcdutlImage(rack, state)
	}

	// A machine has a duty only if it was installed for that duty and the rack file still assigns it.
	port := topology.BindPort
	if state.Has(inventory.DutyHAProxy) && m.Has(inventory.LoadBalancer) {
		servers := map[string]netip.AddrPort{}
		for _, server := range topology.ControlPlanes {
			if addr := c.store.Address(server); addr.IsValid() {
				servers[server.Name] = netip.AddrPortFrom(addr, topology.BindPort)
			}
		}
		port = endpoint.Port()
		step.HAProxy, step.HAProxySections = haproxy.API(port, servers), k.Balancer.HAProxy
		if helm.Publishes(rack) {
			step.HAProxy += haproxy.Ingress(c.nodeAddresses(rack))
		}
	}
	if state.Has(inventory.DutyKeepalived) && topology.Holds(m) {
		secret, secretErr := c.vrrpSecret()
		step.VRRP = protocol.VRRP{Virtual: topology.Address, Self: c.store.Address(m), Secret: secret, Port: port}
		for _, peer := range topology.Holders {
			if addr := c.store.Address(peer); peer.Name != m.Name && addr.IsValid() {
				step.VRRP.Peers = append(step.VRRP.Peers, addr)
			}
		}
		err = errors.Join(err, secretErr)
	}
	return step, err
}

func (c *Configurator) nodeAddresses(rack *inventory.Rack) map[string]netip.Addr {
	nodes := map[string]netip.Addr{}
	for _, m := range rack.Machines {
		if addr := c.store.Address(m); addr.IsValid() && rack.KubernetesOf(m) != nil {
			nodes[m.Name] = addr
		}
	}
	return nodes
}

// kubeadmImages lists the images of a Kubernetes release that a Node may have to run, apart from etcd.
func kubeadmImages(rack *inventory.Rack, state lifecycle.State, version string) []string {
	k := rack.Kubernetes.At(version)
	if !state.Has(inventory.DutyControlPlane) {
		return k.NodeImages()
	}
	return k.Images()
}

// stacksEtcd reports whether the machine was installed as a control plane that runs etcd too.
func stacksEtcd(rack *inventory.Rack, state lifecycle.State) bool {
	return state.Has(inventory.DutyControlPlane) && len(rack.Topology().Etcd) == 0
}

func (c *Configurator) vrrpSecret() (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.vrrp != "" {
		return c.vrrp, nil
	}
	secret, err := c.store.Key(vrrpKey, func() ([]byte, error) { return []byte(rand.Text()[:vrrpSecretBytes]), nil })
	if err == nil {
		c.vrrp = string(secret)
	}
	return c.vrrp, err
}
