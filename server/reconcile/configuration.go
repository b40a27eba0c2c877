package reconcile

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/haproxy"
	"github.com/pilotlight/pilotlight/server/fleet"
)

const (
	vrrpKey = "vrrp.secret"
	// vrrpSecretBytes is all that VRRP has room for.
	vrrpSecretBytes = 8
)

// configureStep is due when an installed machine has other settings than the rack file gives it.
func (c *Call) configureStep(m fleet.Machine) (step protocol.Step, due bool) {
	if c.Report.Configured == "" || c.Store.IsDropped(m.Name) {
		return idle, false
	}
	settings, err := c.configuration(m.Machine, m.State)
	if err != nil {
		c.Store.Trace(m.Name, inventory.EventConfigured, "cannot configure it: "+err.Error())
		return idle, false
	}
	encoded, _ := json.Marshal(settings)
	digest := fmt.Sprintf("%.8x", sha256.Sum256(encoded))
	return protocol.Step{Kind: protocol.Configure, Configure: settings, Digest: digest}, digest != c.Report.Configured
}

// configuration returns all the settings that can change on an installed machine while it runs.
func (p *Planner) configuration(m inventory.Machine, state lifecycle.State) (protocol.ConfigureStep, error) {
	rack := p.Store.Rack()
	settings, topology := rack.SettingsOf(m), rack.Topology()
	step := protocol.ConfigureStep{SSHKeys: settings.SSH.AuthorizedKeys, Sysctls: settings.Sysctls}
	k := rack.Kubernetes
	if k == nil {
		return step, nil
	}
	endpoint, addr := p.Store.Endpoint()
	if addr.IsValid() && !endpoint.Addr().IsValid() {
		step.Hosts = addr.String() + " " + endpoint.Host()
	}
	// A Node keeps every image that it may have to run, so that it works with the appliance off.
	if state.Has(inventory.DutyNode) {
		step.Images = fleet.KubeadmImages(rack, state, state.KubernetesVersion())
		if fleet.StacksEtcd(rack, state) {
			step.Images = append(step.Images, p.EtcdutlImage(rack, state))
		}
		if image := p.Store.Cluster().ControllerImage; image != "" {
			step.Images = append(step.Images, image)
		}
		step.Images = append(step.Images, p.Assets.ChartImages()...)
	}

	if lifecycle.HoldsEtcd(topology, state) {
		step.EtcdutlImage = p.EtcdutlImage(rack, state)
	}

	// A machine has a duty only if it was installed for that duty and the rack file still assigns it.
	port := topology.BindPort
	if state.Has(inventory.DutyHAProxy) && m.Has(inventory.LoadBalancer) {
		servers := map[string]netip.AddrPort{}
		for _, server := range topology.ControlPlanes {
			if addr := p.Store.Address(server); addr.IsValid() {
				servers[server.Name] = netip.AddrPortFrom(addr, topology.BindPort)
			}
		}
		port = endpoint.Port()
		step.HAProxy, step.HAProxySections = haproxy.API(port, servers), k.Balancer.HAProxy
		if p.platform.Publishes(rack) {
			step.HAProxy += haproxy.Ingress(p.nodeAddresses(rack))
		}
	}
	if state.Has(inventory.DutyKeepalived) && topology.Holds(m) {
		secret, err := p.vrrpSecret()
		step.VRRP = protocol.VRRP{Virtual: topology.Address, Self: p.Store.Address(m), Secret: secret, Port: port}
		for _, peer := range topology.Holders {
			if addr := p.Store.Address(peer); peer.Name != m.Name && addr.IsValid() {
				step.VRRP.Peers = append(step.VRRP.Peers, addr)
			}
		}
		return step, err
	}
	return step, nil
}

func (p *Planner) nodeAddresses(rack *inventory.Rack) map[string]netip.Addr {
	nodes := map[string]netip.Addr{}
	for _, m := range rack.Machines {
		if addr := p.Store.Address(m); addr.IsValid() && rack.KubernetesOf(m) != nil {
			nodes[m.Name] = addr
		}
	}
	return nodes
}

func (p *Planner) vrrpSecret() (string, error) {
	if cached := p.vrrp.Load(); cached != nil {
		return *cached, nil
	}
	secret, err := p.Store.Key(vrrpKey, func() ([]byte, error) { return []byte(rand.Text()[:vrrpSecretBytes]), nil })
	if err == nil {
		p.vrrp.Store(new(string(secret)))
	}
	return string(secret), err
}
