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
	StageCheckSystem       Stage = "check-system"
	StageConverge          Stage = "converge"
	StageReconfigure       Stage = "reconfigure"
	StageUploadProxy       Stage = "upload-proxy"
	StageEncryptSecrets    Stage = "encrypt-secrets"
	StageUploadSettings    Stage = "upload-settings"
	StageRestartDNS        Stage = "restart-dns"
	StageUpdateOS          Stage = "update-os"
	StageReboot            Stage = "reboot"
	StageCheckHealth       Stage = "check-health"
	StageCheckQuorum       Stage = "check-quorum"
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
	StageCheckSystem:       "checking its new settings",
	StageConverge:          "changing its system",
	StageReconfigure:       "changing its Kubernetes settings",
	StageUploadProxy:       "changing kube-proxy",
	StageEncryptSecrets:    "encrypting the Secrets",
	StageUploadSettings:    "updating kubeadm's ConfigMaps",
	StageRestartDNS:        "restarting CoreDNS",
	StageUpdateOS:          "writing Flatcar",
	StageReboot:            "restarting",
	StageCheckHealth:       "checking its health",
	StageCheckQuorum:       "checking that the cluster can do without it",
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
