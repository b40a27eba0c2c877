package protocol

import "github.com/pilotlight/pilotlight/inventory"

const (
	// VolumePluginDir replaces a default that is under Flatcar's read-only /usr.
	VolumePluginDir = "/opt/libexec/kubernetes/kubelet-plugins/volume/exec/"
	// KubernetesDir holds kubeadm's files on a node.
	KubernetesDir = "/etc/kubernetes/"
	// PatchDir holds kubeadm's patches, below [KubernetesDir].
	PatchDir = "patches/"
	// FoundingPatchDir holds those and the list of etcd's founders, which no later join or upgrade may see.
	FoundingPatchDir = "patches-init/"
	// APITimeout covers a balancer that is still to notice the first API server.
	APITimeout = "3m"
	// StartTimeout is above kubeadm's 4m. A retry starts from nothing, so a slow machine would never get further.
	StartTimeout = "10m"
)

// StampKey is the annotation whose change makes the kubelet restart a static pod.
// Unlike moving the manifest out and back, that cannot be cut short.
const StampKey = inventory.OwnRegistry + "/restarted"

// The static pods.
const (
	APIServerPod         = "kube-apiserver"
	ControllerManagerPod = "kube-controller-manager"
	SchedulerPod         = "kube-scheduler"
	EtcdPod              = "etcd"
)

// RestartedPods read some of their certificates only at their start. etcd reads its own at each handshake.
var RestartedPods = []string{APIServerPod, ControllerManagerPod, SchedulerPod}
