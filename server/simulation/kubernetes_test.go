package simulation

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// objects are what Kubernetes keeps in etcd.
type objects struct {
	nodes map[string]node
	// version, etcdVersion and etcdServers are kubeadm's configuration.
	version, etcdVersion string
	etcdServers          []netip.Addr
	settings             kubeadmSettings
	// encrypted is true if every Secret is.
	encrypted bool
}

func (o *objects) clone() *objects {
	clone := *o
	clone.nodes = maps.Clone(o.nodes)
	return &clone
}

type node struct {
	lifecycle.Node
	heartbeat time.Time
	// evicted is when a drain began to empty the Node.
	evicted time.Time
}

// nodeGrace is how long a Node stays Ready after its kubelet has stopped.
const nodeGrace = 40 * time.Second

// api returns what the system's API server serves, or nil if it does not answer.
func (s *system) api() *objects {
	if !s.running() || !s.controlPlane || s.stoppedForRestore || s.apiRestarting {
		return nil
	}
	addrs := s.etcdServers
	if len(addrs) == 0 {
		addrs = []netip.Addr{s.m.address}
	}
	if e := s.m.w.serving(addrs...); e != nil {
		return e.objects
	}
	return nil
}

func (w *world) apiAt(addr netip.Addr, balanced bool) *objects {
	for _, m := range w.machines {
		if s := m.system; s != nil && (balanced || m.address == addr) && s.api() != nil {
			return s.api()
		}
	}
	return nil
}

// api returns what answers at the endpoint, if anything.
func (w *world) api() *objects {
	hasBalancers := slices.ContainsFunc(w.rack.entries, func(e entry) bool { return strings.Contains(e.roles, "load-balancer") })
	if hasBalancers && !w.any(func(m *machine) bool { return m.balances() && m.holds(w.rack.endpoint) }) {
		return nil
	}
	return w.apiAt(netip.MustParseAddr(w.rack.endpoint), hasBalancers || w.rack.endpoint == virtualAddress)
}

func (m *machine) holds(endpoint string) bool {
	return endpoint == virtualAddress || endpoint == m.address.String()
}

func (m *machine) balances() bool { return m.system.running() && m.system.balancer }

// heartbeats has each running kubelet report. A kubelet registers its Node only once after each start.
func (w *world) heartbeats(o *objects) {
	for _, m := range w.machines {
		s := m.system
		if !s.running() || !s.kubelet {
			continue
		}
		n, registered := o.nodes[m.name]
		if !registered && !s.registering {
			continue
		}
		n.Name, n.Created, n.heartbeat = m.name, cmp.Or(n.Created, time.Now()), time.Now()
		n.BootID, n.Kubelet = m.bootID, s.kubernetes
		o.nodes[m.name], s.registering = n, false
	}
}

// kubernetes is the daemon's client.
type kubernetes struct{ d *daemon }

// do calls the endpoint.
func (k kubernetes) do(ctx context.Context, use func(*objects) error) error {
	if err := k.d.reach(ctx, netip.Addr{}); err != nil {
		return err
	}
	if o := k.d.w.api(); o != nil {
		return use(o)
	}
	return errNoAnswer
}

func (k kubernetes) Answers(ctx context.Context, at netip.AddrPort) error {
	w, err := k.d.w, k.d.reach(ctx, at.Addr())
	endpoint, _ := k.d.Store.Endpoint()
	balanced := at.Port() == endpoint.Port() && w.any(func(m *machine) bool { return m.address == at.Addr() && m.balances() })
	if err == nil && w.apiAt(at.Addr(), balanced) == nil {
		return errNoAnswer
	}
	return err
}

func (d *daemon) checkUnused(context.Context, inventory.Endpoint) error {
	if d.w.api() != nil {
		return errors.New("something answers at the endpoint")
	}
	return nil
}

func (k kubernetes) Nodes(ctx context.Context) (nodes map[string]lifecycle.Node, err error) {
	err = k.do(ctx, func(o *objects) error {
		k.d.w.heartbeats(o)
		nodes = make(map[string]lifecycle.Node, len(o.nodes))
		for name, n := range o.nodes {
			if time.Since(n.heartbeat) > nodeGrace {
				n.NotReady = errors.New("its kubelet has stopped posting its status")
			}
			nodes[name] = n.Node
		}
		return nil
	})
	return nodes, err
}

func (k kubernetes) UnreadyPods(ctx context.Context, node string) (unready []lifecycle.UnreadyPod, err error) {
	err = k.do(ctx, func(o *objects) error {
		for _, m := range k.d.w.machines {
			_, registered := o.nodes[m.name]
			if s := m.system; registered && cmp.Or(node, m.name) == m.name && s.running() && s.controlPlane && s.api() == nil {
				unready = append(unready, lifecycle.UnreadyPod{Name: "kube-apiserver-" + m.name, Node: m.name, Static: true})
			}
		}
		return nil
	})
	return unready, err
}

func (k kubernetes) Restarted(ctx context.Context, node, stamp string) error {
	return k.do(ctx, func(*objects) error {
		if !k.d.w.any(func(m *machine) bool { return m.name == node && m.system.api() != nil && m.system.stamp == stamp }) {
			return errors.New("the API server has not come back yet")
		}
		return nil
	})
}

func (k kubernetes) Align(ctx context.Context, _ *inventory.Rack, _, etcdVersion string, members []netip.Addr) error {
	return k.do(ctx, func(o *objects) error {
		o.etcdVersion, o.etcdServers = etcdVersion, members
		return nil
	})
}

// Drain ends only once a running kubelet has stopped the pods.
func (k kubernetes) Drain(ctx context.Context, name string, _ bool) error {
	return k.do(ctx, func(o *objects) error {
		n, registered := o.nodes[name]
		if !registered {
			return nil
		}
		n.Cordoned, n.Unschedulable, n.evicted = true, true, cmp.Or(n.evicted, time.Now())
		if o.nodes[name] = n; n.heartbeat.Before(n.evicted.Add(time.Second)) {
			return errors.New("a pod has not stopped yet")
		}
		return nil
	})
}

func (k kubernetes) Cordon(ctx context.Context, name string) error {
	return k.do(ctx, func(o *objects) error {
		if n, registered := o.nodes[name]; registered {
			n.Cordoned, n.Unschedulable = true, true
			o.nodes[name] = n
		}
		return nil
	})
}

func (k kubernetes) Uncordon(ctx context.Context, name string) error {
	return k.do(ctx, func(o *objects) error {
		if n, registered := o.nodes[name]; registered {
			n.Cordoned, n.Unschedulable, n.evicted = false, false, time.Time{}
			o.nodes[name] = n
		}
		return nil
	})
}

func (k kubernetes) DeleteNode(ctx context.Context, name string) error {
	return k.do(ctx, func(o *objects) error {
		delete(o.nodes, name)
		return k.d.lostReply()
	})
}

func (kubernetes) ForecastDrains(context.Context, []string) (none lifecycle.DrainForecast, _ error) {
	return none, nil
}

func (kubernetes) Impact(context.Context, string) (none inventory.Impact, _ error) { return none, nil }

func (kubernetes) Label(context.Context, *inventory.Rack, inventory.Machine) (bool, error) {
	return false, nil
}

func (kubernetes) ApproveKubelets(context.Context, func(string) []netip.Addr) (map[string]error, error) {
	return nil, nil
}
