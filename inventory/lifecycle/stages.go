package lifecycle

import (
	"cmp"

	"github.com/pilotlight/pilotlight/inventory"
)

// Stage identifies a stage of a chore. It is stored, so a value never changes; its [Stage.Text] may.
type Stage string

// The stages, of every kind of chore.
const (
	StageReplaceAgent      Stage = "replace-agent"
	StageDownload          Stage = "download"
	StagePullImages        Stage = "pull-images"
	StageUpgradeEtcd       Stage = "upgrade-etcd"
	StageDrain             Stage = "drain"
	StageUpgradeKubernetes Stage = "upgrade-kubernetes"
	StageUpdateOS          Stage = "update-os"
	StageReboot            Stage = "reboot"
	StageCheckHealth       Stage = "check-health"
	StageRenew             Stage = "renew"
	StageRepoint           Stage = "repoint"
	StageLeaveEtcd         Stage = "leave-etcd"
	StageFence             Stage = "fence"
	StageDeleteNode        Stage = "delete-node"
	StageUnpackSnapshot    Stage = "unpack-snapshot"
	StageStop              Stage = "stop"
	StageStart             Stage = "start"
	StageRestartKubelet    Stage = "restart-kubelet"
	StageDeleteOldNodes    Stage = "delete-old-nodes"
	StageFindLateJoiners   Stage = "find-late-joiners"
)

var stageTexts = map[Stage]string{
	StageReplaceAgent:      "replacing the agent",
	StageDownload:          "downloading",
	StagePullImages:        "pulling the platform's images",
	StageUpgradeEtcd:       "upgrading etcd",
	StageDrain:             inventory.Draining,
	StageUpgradeKubernetes: "upgrading Kubernetes",
	StageUpdateOS:          "writing Flatcar",
	StageReboot:            "restarting",
	StageCheckHealth:       "checking its health",
	StageRenew:             "issuing certificates",
	StageRepoint:           "restarting the control plane",
	StageLeaveEtcd:         "leaving etcd",
	StageFence:             "making sure that its pods stop",
	StageDeleteNode:        "deleting its Node",
	StageUnpackSnapshot:    "unpacking the snapshot",
	StageStop:              "stopping",
	StageStart:             "starting",
	StageRestartKubelet:    "restarting the kubelet",
	StageDeleteOldNodes:    "deleting retired machines' Nodes",
	StageFindLateJoiners:   "looking for machines that joined later",
}

// Text tells an operator what is going on.
func (s Stage) Text() string { return cmp.Or(stageTexts[s], string(s)) }
