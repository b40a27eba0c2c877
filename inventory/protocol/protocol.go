// Package protocol is version 1 of the machine API, between the daemon and its
// agents. The two will differ in release one day, so it may only grow.
package protocol

import (
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"net/netip"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	// TimePath answers GET with a [Clock].
	TimePath = "/machine/v1/time"
	// EnrolPath takes an [EnrolRequest], and answers with an [Enrolled].
	EnrolPath = "/machine/v1/enrol"
	// NextPath takes a [Report] from an enrolled agent that has nothing to do,
	// and answers with a [Step] as soon as there is one, or after MaxWait.
	NextPath = "/machine/v1/next"
	// SnapshotPath answers GET, from a member of etcd that is being restored, with the snapshot.
	SnapshotPath = "/machine/v1/snapshot"

	// DiscoverPath takes a [Discovery] from anyone, and answers as NextPath does, but only with Idle or Reboot.
	DiscoverPath = "/machine/v1/discover"
	// MaxWait is the longest that NextPath holds a request.
	MaxWait = 30 * time.Second
)

// Clock is the appliance's time.
type Clock struct {
	Now time.Time `json:"now"`
}

// EnrolRequest trades a ticket for a certificate.
type EnrolRequest struct {
	Machine string `json:"machine"`
	Ticket  string `json:"ticket"`
	// CSR is in DER. It proves that the agent holds the key.
	CSR []byte `json:"csr"`
}

// Enrolled carries the agent's client certificate, in DER.
type Enrolled struct {
	Certificate []byte `json:"certificate"`
}

// Discovery is the report of a machine that is not in the rack file.
type Discovery struct {
	// MAC is that of the NIC which booted.
	MAC      inventory.MAC      `json:"mac"`
	Hardware inventory.Hardware `json:"hardware"`
	Shown    string             `json:"shown,omitempty"`
}

// KeyID is how the inventory, the timeline and the agent's log name a key.
func KeyID(key crypto.PublicKey) (string, error) {
	der, err := x509.MarshalPKIXPublicKey(key)
	return fmt.Sprintf("%x", sha256.Sum256(der)), err
}

// Report is an agent's account of its machine.
type Report struct {
	Version string `json:"version"`
	// Started is true in the first report of a process.
	Started bool `json:"started,omitempty"`
	// ClockSetBy is how far the agent has moved the clock since its last report.
	ClockSetBy time.Duration `json:"clockSetBy,omitempty"`
	// Result is that of the last step, until the daemon has answered once.
	Result *Result `json:"result,omitempty"`

	// Live is true in RAM, and false on the installed system.
	Live     bool                `json:"live,omitempty"`
	Hardware *inventory.Hardware `json:"hardware,omitempty"`
	// Staged lists the SHA-256 of each asset that is downloaded and verified.
	Staged []string `json:"staged,omitempty"`
	// WritesExtents is false of an earlier release's agent, which would copy the image's file to the disk as it is.
	WritesExtents bool `json:"writesExtents,omitempty"`
	// ServesLogs is false of an earlier release's agent, which never calls LogRequestPath.
	ServesLogs bool `json:"servesLogs,omitempty"`

	// Wiped is the progress on each disk that a [Wipe] step has named.
	Wiped []inventory.DiskWipe `json:"wiped,omitempty"`

	InCluster bool `json:"inCluster,omitempty"`
	InEtcd    bool `json:"inEtcd,omitempty"`
	// Running is set on the installed system only.
	Running *inventory.Running `json:"running,omitempty"`
	// Now, Addresses and CPUs are the machine's own, for the checks before it joins.
	Now       time.Time    `json:"now,omitzero"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
	CPUs      int          `json:"cpus,omitempty"`

	// Configured is the Digest of the last [Configure] step that was tried, and Shown
	// the Status on the console. An agent that wants neither leaves them empty.
	Configured string `json:"configured,omitempty"`
	Shown      string `json:"shown,omitempty"`
}

// Result says how a step ended.
type Result struct {
	Step  StepKind `json:"step"`
	Error string   `json:"error,omitempty"`
	// ID is the step's.
	ID string `json:"id,omitempty"`
	// Unwritten is true if an install on a disk that was blank failed before it wrote.
	Unwritten bool `json:"unwritten,omitempty"`
	// KexecError says why an install that has succeeded will be followed by a reboot, and not by the kexec that it asked for.
	KexecError string `json:"kexecError,omitempty"`
	// KeptSysctls were removed by a Configure step, and keep their values until the next boot.
	KeptSysctls []string `json:"keptSysctls,omitempty"`
	// Notes are for the timeline, such as that a file had been edited by hand.
	Notes []string `json:"notes,omitempty"`
}

// StepKind names a step. An agent refuses a kind that it does not know.
type StepKind string

// The steps.
const (
	Idle      StepKind = "idle"
	Inspect   StepKind = "inspect" // Never sent: a live agent does it before each report.
	Fetch     StepKind = "fetch"
	Install   StepKind = "install"
	Reboot    StepKind = "reboot"
	Etcd      StepKind = "etcd"
	Init      StepKind = "init"
	Join      StepKind = "join"
	Configure StepKind = "configure"
	// ConvergeQuietly is [Converge] for those changes alone that need no restart.
	ConvergeQuietly StepKind = "converge-quietly"
)

// The steps of upkeep.
const (
	Prepare        StepKind = "prepare"
	ReplaceAgent   StepKind = "replace-agent"
	UpgradeEtcd    StepKind = "upgrade-etcd"
	UpgradeNode    StepKind = "upgrade-node"
	CheckSystem    StepKind = "check-system" // downloads what Converge needs, and fails if that would
	Converge       StepKind = "converge"
	Reconfigure    StepKind = "reconfigure"
	Upload         StepKind = "upload"
	UpdateOS       StepKind = "update-os"
	Restart        StepKind = "restart"
	Refresh        StepKind = "refresh"
	Reissue        StepKind = "reissue"
	StageRestore   StepKind = "stage-restore"
	StopForRestore StepKind = "stop-for-restore"
	StartRestored  StepKind = "start-restored"
	RestartKubelet StepKind = "restart-kubelet"
	// Leave and Yield go to a system that has been taken out of the cluster. It
	// stops all that it did there, and then powers off or, to Yield to its successor, reboots.
	Leave StepKind = "leave"
	Yield StepKind = "yield"
)

// Identity is an agent's new certificate, in DER, and the authority that has signed it, in PEM.
type Identity struct {
	Certificate []byte `json:"certificate"`
	CA          string `json:"ca"`
}

// Step is one thing for an agent to do.
type Step struct {
	Kind    StepKind          `json:"kind"`
	Fetch   []inventory.Asset `json:"fetch,omitempty"`
	Install InstallStep       `json:"install,omitzero"`
	Kubeadm KubeadmStep       `json:"kubeadm,omitzero"`
	Etcd    EtcdStep          `json:"etcd,omitzero"`
	Wipe    WipeStep          `json:"wipe,omitzero"`

	// ID is set for a stage of a chore, and comes back in the [Result].
	ID          string          `json:"id,omitempty"`
	Prepare     PrepareStep     `json:"prepare,omitzero"`
	Agent       inventory.Asset `json:"agent,omitzero"`
	Upgrade     UpgradeStep     `json:"upgrade,omitzero"`
	Update      UpdateStep      `json:"update,omitzero"`
	Converge    ConvergeStep    `json:"converge,omitzero"`
	Reconfigure ReconfigureStep `json:"reconfigure,omitzero"`
	Upload      UploadStep      `json:"upload,omitzero"`
	Refresh     RefreshStep     `json:"refresh,omitzero"`
	Restore     RestoreStep     `json:"restore,omitzero"`
	Identity    Identity        `json:"identity,omitzero"`

	Configure ConfigureStep `json:"configure,omitzero"`
	// Digest names the content of Configure.
	Digest string `json:"digest,omitempty"`

	// Status is for the machine's console, and comes with every kind of step.
	Status string `json:"status,omitempty"`
}
