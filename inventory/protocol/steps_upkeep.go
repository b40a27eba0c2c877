package protocol

import (
	"net/netip"

	"github.com/pilotlight/pilotlight/inventory"
)

// PrepareStep asks an agent to fetch what an upgrade needs, and to change nothing else.
type PrepareStep struct {
	Sysext  inventory.Sysext `json:"sysext,omitzero"`
	Payload inventory.Asset  `json:"payload,omitzero"`
	// SysextPayloads update Flatcar's official extensions along with Payload.
	SysextPayloads []inventory.Asset `json:"sysextPayloads,omitempty"`
	Images         []string          `json:"images,omitempty"`
}

// UpgradeStep asks an agent to take its kubelet and control plane to a release of Kubernetes, or its etcd to EtcdImage.
type UpgradeStep struct {
	Version string `json:"version"`
	// Sysext has been prepared.
	Sysext inventory.Sysext `json:"sysext,omitzero"`
	// First is true of the control plane that upgrades the cluster's own settings.
	First bool `json:"first,omitempty"`
	// Obsolete images need no longer be kept.
	Obsolete  []string `json:"obsolete,omitempty"`
	EtcdImage string   `json:"etcdImage,omitempty"`
	// SkipChecks names those of kubeadm's preflight checks that the rack's settings overrule.
	SkipChecks []string `json:"skipChecks,omitempty"`
}

// UpdateStep asks an agent to write a release of Flatcar to the idle partition, for the next boot.
type UpdateStep struct {
	Version string `json:"version"`
	// Payload and SysextPayloads have been prepared.
	Payload        inventory.Asset   `json:"payload"`
	SysextPayloads []inventory.Asset `json:"sysextPayloads,omitempty"`
}

// ConvergeStep asks an agent to change its system into what an install would make now.
type ConvergeStep struct {
	// System has no image.
	System InstallStep `json:"system"`
	// Reboots is true if a reboot follows, so that nothing need be restarted.
	Reboots bool `json:"reboots,omitempty"`
}

// ReconfigureStep asks an agent to write its kubelet's and its control plane's settings anew, and to go back if they do not work.
type ReconfigureStep struct {
	KubeadmStep
	// Node is set for a control plane, whose restarted pods come back annotated with Stamp.
	Node  string `json:"node,omitempty"`
	Stamp string `json:"stamp,omitempty"`
	// Certificate has the API server's issued again, and Etcd has a stacked member's manifest written again.
	Certificate bool `json:"certificate,omitempty"`
	Etcd        bool `json:"etcd,omitempty"`
	// Drained lets the kubelet forget which cores and memory it has given to pods.
	Drained bool `json:"drained,omitempty"`
}

// UploadStep asks a control plane's agent to have kubeadm update parts of the cluster.
type UploadStep struct {
	Config string `json:"config"`
	// Settings are kubeadm's own and the kubelets'.
	Settings bool `json:"settings,omitempty"`
	Proxy    bool `json:"proxy,omitempty"`
	DNS      bool `json:"dns,omitempty"`
}

// RefreshStep asks an agent to renew certificates, or to point its API server at etcd's members.
type RefreshStep struct {
	// Kubeadm, if set, is the configuration with which kubeadm renews a control plane's certificates.
	Kubeadm string `json:"kubeadm,omitempty"`
	// Files are for /etc/kubernetes, and EtcdFiles for [inventory.EtcdDir].
	Files     map[string][]byte `json:"files,omitempty"`
	EtcdFiles map[string][]byte `json:"etcdFiles,omitempty"`
	// Kubelet is a client certificate and its key, for a kubelet that can no longer ask for one.
	Kubelet     []byte `json:"kubelet,omitempty"`
	EtcdServers string `json:"etcdServers,omitempty"`
	// Restart names static pods, which come back annotated with Stamp.
	Restart []string `json:"restart,omitempty"`
	Stamp   string   `json:"stamp,omitempty"`
}

// RestoreStep describes a machine's part in bringing etcd back from a snapshot.
type RestoreStep struct {
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
	// APIPort is zero on a machine that is no control plane.
	APIPort uint16 `json:"apiPort,omitempty"`
	// Image holds etcdutl. Members, by their names, become a new cluster that Token tells from any other.
	Image   string                `json:"image"`
	Members map[string]netip.Addr `json:"members"`
	Token   string                `json:"token"`
}
