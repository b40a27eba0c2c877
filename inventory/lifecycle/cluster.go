package lifecycle

import (
	"net/netip"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// ClusterKeyFile names the key file that holds the cluster's authorities.
const ClusterKeyFile = "cluster.json"

// Cluster is what is known to have happened to the rack's one cluster.
type Cluster struct {
	// BeganAt is set before the cluster's keys are first made, and never cleared.
	BeganAt time.Time `json:"beganAt,omitzero"`
	// Founders are the only machines that may run kubeadm init, which they do together.
	Founders []string `json:"founders,omitempty"`
	// Attempt counts how often they have begun, and InitDue lists those that have not been sent this attempt's step.
	Attempt       int       `json:"attempt,omitempty"`
	InitDue       []string  `json:"initDue,omitempty"`
	InitialisedAt time.Time `json:"initialisedAt,omitzero"`

	// EtcdBegun is set before any member of an etcd that is not stacked is started.
	EtcdBegun bool `json:"etcdBegun,omitempty"`
	// EtcdFormed is set once those have had a quorum. From then on, members are added to it.
	EtcdFormed bool `json:"etcdFormed,omitempty"`

	// Endpoint is the one that the cluster was built with, and Address is its, if that is known.
	Endpoint inventory.Endpoint `json:"endpoint,omitzero"`
	Address  netip.Addr         `json:"address,omitzero"`

	// Settings has a digest of each setting in kubeadm's and kube-proxy's ConfigMaps. SettingsAt is when an upgrade last changed any.
	Settings   map[string]string `json:"settings,omitempty"`
	SettingsAt time.Time         `json:"settingsAt,omitzero"`

	// Kubernetes is the newest release that any control plane has run.
	Kubernetes string `json:"kubernetes,omitempty"`
	// ControllerImage changes only with an upgrade, so that a newer daemon
	// replaces no controller by merely starting.
	ControllerImage string `json:"controllerImage,omitempty"`
	// ControllerBuild is the SHA-256 of the daemon that made it. Only that daemon pushes its own charts.
	ControllerBuild string `json:"controllerBuild,omitempty"`
}

// Started reports whether any machine has been told to build the cluster.
func (c Cluster) Started() bool { return len(c.Founders) > 0 || c.EtcdBegun || c.Initialised() }

// Founding reports whether the machine is to initialise the cluster, and none has done so yet.
func (c Cluster) Founding(name string) bool {
	return !c.Initialised() && slices.Contains(c.Founders, name)
}

// A Founding is one attempt at starting a stacked etcd with several members.
type Founding struct {
	Members map[string]netip.Addr
	// Token keeps what is left of another attempt from taking part.
	Token string
}

// Initialised reports whether kubeadm init has succeeded.
func (c Cluster) Initialised() bool { return !c.InitialisedAt.IsZero() }

// HoldsEtcd reports whether a machine is a member of etcd now, stacked or not.
func HoldsEtcd(t inventory.Topology, s State) bool {
	return s.InEtcd || len(t.Etcd) == 0 && s.IsControlPlane()
}
