package inventory

import (
	"errors"
	"fmt"
)

// Cause names a reason why a machine is stuck. More may be added.
type Cause string

// Causes that a part of the daemon sees for itself.
const (
	CauseNoAddress     Cause = "no-address"
	CauseOfferIgnored  Cause = "offer-ignored"
	CauseRivalDHCP     Cause = "rival-dhcp"
	CauseWrongArch     Cause = "wrong-architecture"
	CauseLoaderLoop    Cause = "loader-loop"
	CauseAssetMissing  Cause = "asset-missing"
	CauseNoDisk        Cause = "no-disk"
	CauseWrongSerial   Cause = "wrong-serial"
	CauseAmbiguousDisk Cause = "ambiguous-disk"
	CauseDiskNotBlank  Cause = "disk-not-blank"
	CauseUnfit         Cause = "unfit-hardware"
	CauseInstallFailed Cause = "install-failed"
	CauseClockSkew     Cause = "clock-skew"
	CauseNeedsApproval Cause = "needs-approval"
	CauseSecondCluster Cause = "second-cluster"
	CauseKubeadmFailed Cause = "kubeadm-failed"
	CauseUnhealthy     Cause = "unhealthy"
	CausePodNetwork    Cause = "pod-network"
	CauseUpgradeFailed Cause = "upgrade-failed"
)

// Causes that follow from a machine's state, or from its silence.
const (
	CauseNoDHCP        Cause = "no-dhcp"
	CauseSilent        Cause = "silent"
	CausePoweredOff    Cause = "powered-off"
	CauseBootOrder     Cause = "boot-order"
	CauseUnlistedNIC   Cause = "unlisted-nic"
	CauseNoMACs        Cause = "no-macs"
	CauseNoLoader      Cause = "no-loader"
	CauseSecureBoot    Cause = "secure-boot"
	CauseLoaderFailed  Cause = "loader-failed"
	CauseNoScript      Cause = "no-script"
	CauseNoKernel      Cause = "no-kernel"
	CauseNoIgnition    Cause = "no-ignition"
	CauseNoAgent       Cause = "no-agent"
	CauseAgentSilent   Cause = "agent-silent"
	CauseNeverCameBack Cause = "never-came-back"
	CauseUnmanaged     Cause = "unmanaged"
	CauseHeld          Cause = "held"
	CauseFailed        Cause = "step-failed"
	CauseDelayed       Cause = "delayed"
)

// Errorf returns an error that, on a timeline, has this cause.
func (c Cause) Errorf(format string, args ...any) error {
	return Obstacle{c, fmt.Sprintf(format, args...)}
}

// Obstacle is what blocks a machine. Without a cause, it is expected to clear by itself.
type Obstacle struct {
	Cause  Cause  `json:"cause,omitempty"`
	Reason string `json:"reason"`
}

func (o Obstacle) Error() string { return o.Reason }

// CauseOf returns the cause of the [Obstacle] in err's chain, or the empty cause if there is none.
func CauseOf(err error) Cause {
	o, _ := errors.AsType[Obstacle](err)
	return o.Cause
}
