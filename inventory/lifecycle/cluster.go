package lifecycle

import (
	"net/netip"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// ClusterKeyFile names the key file that holds the cluster's authorities.
const ClusterKeyFile = "cluster.json"

// Cluster is what is known to have happened to the rack's one cluster.
type Cluster struct {
	// BeganAt is set before the cluster's keys are first made, and never cleared.
	BeganAt time.Time `json:"beganAt,omitzero"`
	// Initialiser is the only machine that may run kubeadm init.
	Initialiser   string    `json:"initialiser,omitempty"`
	InitialisedAt time.Time `json:"initialisedAt,omitzero"`

	// EtcdBegun is set before any member of an etcd that is not stacked is started.
	EtcdBegun bool `json:"etcdBegun,omitempty"`
	// EtcdFormed is set once those have had a quorum. From then on, members are added to it.
	EtcdFormed bool `json:"etcdFormed,omitempty"`

	// Endpoint is the one that the cluster was built with, and Address is its, if that is known.
	Endpoint inventory.Endpoint `json:"endpoint,omitzero"`
	Address  netip.Addr         `json:"address,omitzero"`

	// Kubernetes is the newest release that any control plane has run.
	Kubernetes string `json:"kubernetes,omitempty"`
	// ControllerImage changes only with an upgrade, so that a newer daemon
	// replaces no controller by merely starting.
	ControllerImage string `json:"controllerImage,omitempty"`
	// ControllerBuild is the SHA-256 of the daemon that made it. Only that daemon pushes its own charts.
	ControllerBuild string `json:"controllerBuild,omitempty"`
}

// Started reports whether any machine has been told to build the cluster.
func (c Cluster) Started() bool { return c.Initialiser != "" || c.EtcdBegun }

// Initialised reports whether kubeadm init has succeeded.
func (c Cluster) Initialised() bool { return !c.InitialisedAt.IsZero() }

// HoldsEtcd reports whether a machine is a member of etcd now, stacked or not.
func HoldsEtcd(t inventory.Topology, s State) bool {
	return s.InEtcd || len(t.Etcd) == 0 && s.IsControlPlane()
}
