package lifecycle

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// These are the answers of a running cluster, in types that need none of its clients.
var (
	// ErrNoCluster is returned until kubeadm init has succeeded.
	ErrNoCluster = errors.New("the rack has no cluster yet")
	// ErrConflict is returned for a write to an object that has changed since it was read.
	ErrConflict = errors.New("the object has just been changed by another client")
	// ErrUndrainable is returned for a Node that has pods which nothing would recreate.
	ErrUndrainable = errors.New("the Node has pods that no controller would recreate; delete them, or add --force")
	// ErrLearner is returned for a member of etcd that has no vote yet.
	ErrLearner = errors.New("it is still catching up with the other members")
)

// Node is a Kubernetes Node, as it was last listed.
type Node struct {
	Name    string
	Created time.Time
	// Cordoned is true only of a cordon that one of our drains has set, and Unschedulable of any.
	Cordoned, Unschedulable bool
	// BootID and Kubelet, a version, are as the kubelet last reported them.
	BootID, Kubelet string
	// NotReady is the reason why the Node is not Ready, or nil.
	NotReady error
}

// Runs returns nil if the Node is Ready, and its kubelet has reported since the machine's last restart or upgrade.
func (n Node) Runs(state State) error {
	switch {
	case n.BootID != state.Running.BootID:
		return fmt.Errorf("the kubelet of %s has not reported since the machine restarted", n.Name)
	case inventory.Older(n.Kubelet, state.KubernetesVersion()):
		return fmt.Errorf("the kubelet of %s still reports %s", n.Name, n.Kubelet)
	case n.NotReady != nil:
		return fmt.Errorf("the Node %s is not Ready: %w", n.Name, n.NotReady)
	}
	return nil
}

// UnreadyPod is a pod that should be serving, and is not.
type UnreadyPod struct {
	// Name has the namespace. Workload names the pod's controller, or else the pod.
	Name, Workload string
	// Node is empty until the pod is scheduled.
	Node string
	// Static is true of a part of a control plane.
	Static bool
}

// DrainForecast is what would keep drains from finishing.
type DrainForecast struct {
	// Blockers stay until someone acts. Warnings may pass by themselves.
	Blockers, Warnings []string
}

// EtcdMember is an entry in etcd's own list of members.
type EtcdMember struct {
	ID uint64
	// Name is empty until the member has started.
	Name string
	// Address is zero for a member that Pilotlight did not add.
	Address          netip.Addr
	Learner, Started bool
}
