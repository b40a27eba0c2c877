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
	causeBootOrder     Cause = "boot-order"
	causeUnlistedNIC   Cause = "unlisted-nic"
	causeNoLoader      Cause = "no-loader"
	causeSecureBoot    Cause = "secure-boot"
	causeLoaderFailed  Cause = "loader-failed"
	causeNoScript      Cause = "no-script"
	causeNoKernel      Cause = "no-kernel"
	causeNoIgnition    Cause = "no-ignition"
	causeNoAgent       Cause = "no-agent"
	causeAgentSilent   Cause = "agent-silent"
	causeNeverCameBack Cause = "never-came-back"
	causeUnmanaged     Cause = "unmanaged"
	causeHeld          Cause = "held"
	causeFailed        Cause = "step-failed"
	causeDelayed       Cause = "delayed"
)

// Errorf returns an error that, on a timeline, has this cause.
func (c Cause) Errorf(format string, args ...any) error {
	return obstacle{c, fmt.Sprintf(format, args...)}
}

// obstacle is what stands in a machine's way. Without a cause, it should pass by itself.
type obstacle struct {
	Cause  Cause  `json:"cause,omitempty"`
	Reason string `json:"reason"`
}

func (o obstacle) Error() string { return o.Reason }

func causeOf(err error) Cause {
	o, _ := errors.AsType[obstacle](err)
	return o.Cause
}

// remedies says what to do about each cause. NAME stands for the machine's.
var remedies = map[Cause]string{
	CauseNoDHCP:        "power it on with the network first in its boot order; check its cable, its switch port's VLAN, and its MACs in the rack file",
	causeBootOrder:     "put the network first in its boot order, or choose it once from the boot menu",
	causeUnlistedNIC:   "add that MAC to its macs in the rack file, and apply it",
	CauseNoAddress:     "put its address or the subnet's pool right in the rack file, or move the cable",
	CauseOfferIgnored:  "check that the switch lets the appliance's answers through (DHCP snooping, a relay), and update the firmware; `pilotlight doctor` prints settings for the site's own server",
	CauseRivalDHCP:     "stop the other server on this network, or set network.dhcp to proxy",
	CauseWrongArch:     "correct arch in the rack file, or set the firmware to 64-bit UEFI or BIOS",
	causeNoLoader:      "let UDP 69 and TCP 8080 through to the appliance, and check the loaders in `pilotlight status`",
	causeSecureBoot:    "turn Secure Boot off in its firmware's setup, and boot it again",
	causeLoaderFailed:  "look at its console; update the NIC's firmware, or boot it by UEFI",
	CauseLoaderLoop:    "have the DHCP server that answers iPXE name the script and not the loader, as `pilotlight doctor` prints it",
	causeNoScript:      "let TCP 8080 through to the appliance, and look at iPXE's error on its console",
	causeNoKernel:      "look at iPXE's error on its console, and check the MTU between it and the appliance",
	causeNoIgnition:    "look at its console; check that it has 4 GB of memory, and that Flatcar has a driver for its NIC",
	causeNoAgent:       "let TCP 8443 through to the appliance; on its console or by SSH, read `journalctl -u pilotlight-agent`",
	CauseAssetMissing:  "see `pilotlight status`, which says why the download fails",
	CauseNoDisk:        "correct disk in the rack file from the disks that it reported, or check its controller's mode; Flatcar sees no NVMe disk behind Intel VMD, so turn that off in the firmware's setup",
	CauseAmbiguousDisk: "set disk.serial in the rack file to that of the right disk, and apply it",
	CauseDiskNotBlank:  "if what is on the disk may go, run `pilotlight install NAME --erase`",
	CauseUnfit:         "put the hardware right, or give the machine another disk or role in the rack file",
	CauseInstallFailed: "read the output on its timeline; the install is tried again by itself. If a checksum differs, run `pilotlight assets verify`",
	causeAgentSilent:   "look at its console; if it is off or hung, restart it, and it carries on",
	CauseSilent:        "check that it is on and cabled, and can reach TCP 8443 on the appliance; on its console, read `journalctl -u pilotlight-agent`; if it is dead, run `pilotlight replace NAME`",
	CausePoweredOff:    "run `pilotlight power on NAME`",
	causeNeverCameBack: "look at its console; check that it can boot from its disk (boot.fromDisk), and its interfaces and snippets in the rack file",
	causeUnmanaged:     "put the data directory back from a backup or, to start afresh, run `pilotlight install NAME --erase`",
	CauseClockSkew:     "check the NTP servers of the machine and of the appliance; restarting the machine sets its clock",
	CauseNeedsApproval: "run `pilotlight approve NAME --key KEY`, with the key that its console shows",
	CauseWrongSerial:   "if this is the right machine, correct serial in the rack file from what `pilotlight explain NAME` shows, and apply it; if not, find what has its address",
	CauseSecondCluster: "if that cluster is this rack's, put the data directory back from a backup; if it is not, stop it or choose another endpoint",
	CauseKubeadmFailed: "read kubeadm's output on its timeline; the step is tried again by itself",
	CauseUnhealthy:     "check that it is on and cabled, and then see `kubectl describe node NAME` or its journal; if it is dead, run `pilotlight replace NAME`",
	CausePodNetwork:    "read the log of the pod that is named with `kubectl logs --previous`, or correct platform.values in the rack file; it then carries on by itself",
	CauseUpgradeFailed: "read its timeline; put the cause right, or the version in the rack file, and run `pilotlight upgrade` again; or run `pilotlight replace NAME`",
	causeHeld:          "do as the reason says; it then carries on by itself",
	causeFailed:        "read the output on its timeline; the step is tried again by itself",
	causeDelayed:       "see `pilotlight status` and `pilotlight machines` for what it waits on",
}
