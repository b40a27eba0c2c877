package lifecycle

import (
	"fmt"
	"path"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// Chore is the upkeep that is under way on one machine. It goes through stages,
// each of which can be repeated, so whatever is cut short carries on from here.
type Chore struct {
	Kind  inventory.ChoreKind `json:"kind"`
	Began time.Time           `json:"began"`
	// Force goes on where a check would stop to protect pods. SkipDrain lets them end with the machine.
	Force     bool `json:"force,omitempty"`
	SkipDrain bool `json:"skipDrain,omitempty"`
	// EtcdOnly keeps an upgrade to the agent and etcd of a Node whose own turn is yet to come.
	EtcdOnly bool `json:"etcdOnly,omitempty"`
	// Etcd is the version that an upgrade gives the machine's member, if any.
	Etcd string `json:"etcd,omitempty"`
	// System and Kubeadm are true once an upgrade has begun to change those settings.
	System  bool `json:"system,omitempty"`
	Kubeadm bool `json:"kubeadm,omitempty"`
	// KeyReadOnly has the API server read encrypted Secrets, and write none yet.
	KeyReadOnly bool `json:"keyReadOnly,omitempty"`
	// Disk is the one that a replacement may erase. Others and By are as in [Erase].
	Disk   *inventory.Disk  `json:"disk,omitempty"`
	Others []inventory.Disk `json:"others,omitempty"`
	By     string           `json:"by,omitempty"`
	// KeepPower keeps a replacement from having the BMC boot the machine from the network.
	KeepPower bool `json:"keepPower,omitempty"`
	// Reason is that of a maintenance.
	Reason string `json:"reason,omitempty"`
	// Snapshot is the one to restore.
	Snapshot string `json:"snapshot,omitempty"`

	// Stage is empty before the first. Since and BootID are as of its start.
	Stage  Stage     `json:"stage,omitempty"`
	Since  time.Time `json:"since"`
	BootID string    `json:"bootID,omitempty"`
	// Stepped is true once the agent has reported the end of the stage's step.
	Stepped   bool   `json:"stepped,omitempty"`
	StepError string `json:"stepError,omitempty"`
}

// StepID ties an agent's result to the stage that asked for it.
func (c Chore) StepID() string { return fmt.Sprintf("%s/%s/%d", c.Kind, c.Stage, c.Since.UnixNano()) }

// Gave reports whether the present stage gave the step. It goes by the time, since a migration may have renamed the stage.
func (c Chore) Gave(stepID string) bool { return path.Base(stepID) == path.Base(c.StepID()) }

// Busy reports whether a chore is under way on the machine.
func (s State) Busy() bool { return s.Chore.Kind != "" }

// InMaintenance is also true while the machine is being drained for that.
func (s State) InMaintenance() bool {
	return s.Maintenance != nil || s.Chore.Kind == inventory.ChoreMaintenance
}

// Failed reports whether its setback is of that kind.
func (s State) Failed(kind inventory.ChoreKind) bool {
	return s.Setback != nil && s.Setback.Kind == kind
}
