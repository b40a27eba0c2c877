package lifecycle

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// KubernetesVersion returns that of a Node's kubelet, and is empty for any other machine.
func (s State) KubernetesVersion() string {
	if !s.Has(inventory.DutyNode) {
		return ""
	}
	return cmp.Or(s.Running.Kubernetes, s.Installation.Kubernetes)
}

// State is what is known to have happened to one machine. It outlives the
// machine's entry in the rack file, so that an entry dropped by mistake and put
// back does not make an installed machine new.
type State struct {
	Phase inventory.Phase `json:"phase"`
	// Message is that of the latest timeline entry that says how the machine is.
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	// Failures counts the steps that have failed in a row.
	Failures int `json:"failures,omitempty"`
	// Spent is where its time went, from the first packet until it was first ready.
	Spent     []inventory.Span   `json:"spent,omitempty"`
	BeenReady bool               `json:"beenReady,omitempty"`
	Netboot   netboot            `json:"netboot,omitzero"`
	Obstacle  inventory.Obstacle `json:"obstacle,omitzero"`
	Alarm     inventory.Alarm    `json:"alarm,omitzero"`

	// BootMAC is the NIC by which the enrolled agent booted, and so is known to be cabled.
	BootMAC inventory.MAC `json:"bootMAC,omitzero"`
	Ticket  Ticket        `json:"ticket,omitzero"`
	// AgentKey is the SHA-256 of the one public key that speaks for the machine.
	AgentKey string `json:"agentKey,omitempty"`
	// RetiredKey is that of the installed system which is waiting to be erased.
	RetiredKey string `json:"retiredKey,omitempty"`
	// DismissedKey is that of a system which has left the cluster, and is told to stop if it calls.
	DismissedKey string `json:"dismissedKey,omitempty"`
	AgentVersion string `json:"agentVersion,omitempty"`
	// Approved is the operator's word for AgentKey, and lapses with it.
	Approved bool `json:"approved,omitempty"`
	// Entrusted is set once AgentKey has been given a control plane's keys, or an etcd member's.
	Entrusted bool                `json:"entrusted,omitempty"`
	Hardware  *inventory.Hardware `json:"hardware,omitempty"`

	Permit   *Permit `json:"permit,omitempty"`
	Installs int     `json:"installs,omitempty"`
	// Wipe is the latest of a retired machine.
	Wipe *Wipe `json:"wipe,omitempty"`
	// Former is what an installed machine was, from when it boots live to be erased until the first write.
	Former *State `json:"former,omitempty"`
	// Installation is what the holder of AgentKey was told to install.
	Installation *Installation `json:"installation,omitempty"`
	// Found is set instead if the disk was installed before this database began.
	Found       inventory.System `json:"found,omitzero"`
	InstalledAt time.Time        `json:"installedAt,omitzero"`
	DiskBootAt  time.Time        `json:"diskBootAt,omitzero"`
	// Configured is the digest of the last [protocol.ConfigureStep] that the agent carried out.
	Configured string `json:"configured,omitempty"`
	// Unconfigured says why that step failed, if it did.
	Unconfigured string `json:"unconfigured,omitempty"`
	// Unconverged says why a change that needs no restart has failed, at UnconvergedAt.
	Unconverged   string    `json:"unconverged,omitempty"`
	UnconvergedAt time.Time `json:"unconvergedAt,omitzero"`
	// ClusterSettings has a digest of each of the cluster's settings, as kubeadm last wrote it on the machine.
	ClusterSettings map[string]string `json:"clusterSettings,omitempty"`
	// BootstrapAt is when it was last told to run kubeadm.
	BootstrapAt time.Time `json:"bootstrapAt,omitzero"`
	// InCluster is the agent's word that kubeadm has finished on the machine.
	InCluster bool `json:"inCluster,omitempty"`
	// InEtcd is its word that it has been made a member of an etcd that is not stacked.
	InEtcd bool `json:"inEtcd,omitempty"`
	// EtcdVersion is what its member of etcd, stacked or not, last said that it runs.
	EtcdVersion string `json:"etcdVersion,omitempty"`

	Running inventory.Running  `json:"running,omitzero"`
	Chore   Chore              `json:"chore,omitzero"`
	Setback *inventory.Setback `json:"setback,omitempty"`
	// Maintenance is set once the machine has been drained for that.
	Maintenance *inventory.Maintenance `json:"maintenance,omitempty"`
	// RebootedFor is the StartedAt of the last [inventory.RebootRecord] that the machine has been through.
	RebootedFor time.Time `json:"rebootedFor,omitzero"`
	// HalfUpgraded is true from when an upgrade first changes the machine until one has seen it healthy.
	HalfUpgraded bool `json:"halfUpgraded,omitempty"`
	// RenewalDue is true from when a renewal is asked for, or begun, until one succeeds.
	RenewalDue bool      `json:"renewalDue,omitempty"`
	RenewedAt  time.Time `json:"renewedAt,omitzero"`
}

// Installation holds the facts that an install fixes on a disk.
type Installation struct {
	Disk inventory.Disk `json:"disk"`
	// Address is zero if the machine is left to another DHCP server.
	Address netip.Addr `json:"address,omitzero"`
	// Others are the addresses of its other interfaces.
	Others []netip.Addr `json:"others,omitempty"`
	// BootMAC is the NIC that its network is tied to.
	BootMAC inventory.MAC    `json:"bootMAC,omitzero"`
	Duties  []inventory.Duty `json:"duties,omitempty"`
	// Kubernetes is the version that it was installed for, if any.
	Kubernetes string `json:"kubernetes,omitempty"`
	// Fixed has a digest of each field that is on the disk. A change in place keeps it current.
	Fixed map[string]string `json:"fixed,omitempty"`
	// Snippets has a digest of each part of the snippets, by what a change to it costs.
	Snippets map[inventory.Cost]string `json:"snippets,omitempty"`
}

// Installed reports whether the machine boots from its disk. The phase cannot
// tell, since a machine can wait or fail on either side of its install.
func (s State) Installed() bool { return !s.InstalledAt.IsZero() }

// Unmanaged reports whether the machine boots an install that was only found on it.
func (s State) Unmanaged() bool { return s.Found != inventory.System{} }

// Has reports whether the machine's disk was made for a duty.
func (s State) Has(duty inventory.Duty) bool {
	return s.Installed() && s.Installation != nil && slices.Contains(s.Installation.Duties, duty)
}

// IsControlPlane reports whether the machine is one of the cluster's now.
func (s State) IsControlPlane() bool { return s.InCluster && s.Has(inventory.DutyControlPlane) }

// HasJoined reports whether the machine is in the cluster or its etcd, or has been told to enter either.
func (s State) HasJoined() bool {
	return s.InCluster || s.InEtcd || s.Entrusted || !s.BootstrapAt.IsZero()
}

// bootstrapTimeout is longer than kubeadm takes to succeed or give up. A
// machine that has been silent for longer has died in the attempt.
const bootstrapTimeout = 15 * time.Minute

// Bootstrapping reports whether kubeadm may be running on the machine.
func (s State) Bootstrapping(now time.Time) bool {
	return !s.InCluster && s.Phase == inventory.PhaseJoining && now.Sub(s.BootstrapAt) < bootstrapTimeout
}

// StartingEtcd reports whether the machine may have started its member of an external etcd, and not said so yet.
func (s State) StartingEtcd(now time.Time) bool {
	return s.Has(inventory.DutyEtcd) && !s.InEtcd && s.Phase == inventory.PhaseJoining && now.Sub(s.Since) < bootstrapTimeout
}

// RetryAt is when a failed step may be tried again: after 10 seconds, doubling
// to about 10 minutes. A clock that has been set back does not make that longer.
func (s State) RetryAt() time.Time {
	if s.Phase != inventory.PhaseFailed || s.Failures == 0 || s.Since.After(time.Now()) {
		return time.Time{}
	}
	return s.Since.Add(10 * time.Second << min(s.Failures-1, 6))
}

// Revoked keeps what outlives an installed system.
func (s State) Revoked() State {
	return State{
		Phase: s.Phase, BootMAC: s.BootMAC, Hardware: s.Hardware, Installs: s.Installs,
		RetiredKey: cmp.Or(s.Found.Key, s.AgentKey, s.RetiredKey), DismissedKey: s.DismissedKey,
	}
}

// InService reports whether the machine has an installed system that nobody has retired.
func (s State) InService() bool { return s.Installed() && s.Phase != inventory.PhaseRetired }

// Target returns the disk that an install would write to, if there is one.
func (s State) Target(m inventory.Machine) *inventory.Disk {
	if s.Hardware == nil {
		return nil
	}
	disk, err := m.Disk.Select(*s.Hardware)
	if err != nil {
		return nil
	}
	return &disk
}
