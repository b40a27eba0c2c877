package lifecycle

import "github.com/pilotlight/pilotlight/inventory"

// remedies says what to do about each cause. NAME stands for the machine's name.
var remedies = map[inventory.Cause]string{
	inventory.CauseNoDHCP: "power NAME on with the network first in its boot order; " +
		"check its cable, its switch port's VLAN, and its MACs in the rack file",
	inventory.CauseBootOrder:   "put the network first in NAME's boot order, or choose it once from the boot menu",
	inventory.CauseUnlistedNIC: "add that MAC to NAME's macs in the rack file, and apply it",
	inventory.CauseNoAddress:   "correct NAME's address or the subnet's pool in the rack file, or move the cable",
	inventory.CauseOfferIgnored: "check that the switch lets the appliance's answers through (DHCP snooping, a relay), " +
		"and update the firmware; `pilotlight doctor` prints settings for the site's own server",
	inventory.CauseRivalDHCP:    "stop the other server on this network, or set network.dhcp to proxy",
	inventory.CauseWrongArch:    "correct arch in the rack file, or set the firmware to 64-bit UEFI or BIOS",
	inventory.CauseNoLoader:     "let UDP 69 and TCP 8080 through to the appliance, and check the loaders in `pilotlight status`",
	inventory.CauseSecureBoot:   "turn Secure Boot off in NAME's firmware setup, and boot it again",
	inventory.CauseLoaderFailed: "look at NAME's console; update the NIC's firmware, or boot it by UEFI",
	inventory.CauseLoaderLoop: "have the DHCP server that answers iPXE name the script and not the loader, " +
		"as `pilotlight doctor` prints it",
	inventory.CauseNoScript:     "let TCP 8080 through to the appliance, and look at iPXE's error on NAME's console",
	inventory.CauseNoKernel:     "look at iPXE's error on NAME's console, and check the MTU between it and the appliance",
	inventory.CauseNoIgnition:   "look at NAME's console; check that it has 4 GB of memory, and that Flatcar has a driver for its NIC",
	inventory.CauseNoAgent:      "let TCP 8443 through to the appliance; on its console or by SSH, read `journalctl -u pilotlight-agent`",
	inventory.CauseAssetMissing: "see `pilotlight status`, which says why the download fails",
	inventory.CauseNoDisk: "correct disk in the rack file from the disks that it reported, or check its controller's mode; " +
		"Flatcar sees no NVMe disk behind Intel VMD, so turn that off in the firmware's setup",
	inventory.CauseAmbiguousDisk: "set disk.serial in the rack file to that of the right disk, and apply it",
	inventory.CauseDiskNotBlank:  "if the data on the disk may be erased, run `pilotlight install NAME --erase`",
	inventory.CauseUnfit:         "fix the hardware, or give NAME another disk or role in the rack file",
	inventory.CauseInstallFailed: "read the output on NAME's timeline; the install is tried again by itself. " +
		"If a checksum differs, run `pilotlight assets verify`",
	inventory.CauseAgentSilent: "look at NAME's console; if it is off or hung, restart it, and the step resumes",
	inventory.CauseSilent: "check that NAME is on and cabled, and can reach TCP 8443 on the appliance; " +
		"on its console, read `journalctl -u pilotlight-agent`; if it is dead, run `pilotlight replace NAME`",
	inventory.CausePoweredOff: "run `pilotlight power on NAME`",
	inventory.CauseNeverCameBack: "look at NAME's console; " +
		"check that it can boot from its disk (boot.fromDisk), and its interfaces and snippets in the rack file",
	inventory.CauseUnmanaged:     "restore the data directory from a backup or, to start afresh, run `pilotlight install NAME --erase`",
	inventory.CauseClockSkew:     "check the NTP servers of the machine and of the appliance; restarting the machine sets its clock",
	inventory.CauseNeedsApproval: "run `pilotlight approve NAME --key KEY`, with the key that its console shows",
	inventory.CauseWrongSerial: "if this is the right machine, " +
		"correct serial in the rack file from what `pilotlight explain NAME` shows, and apply it; if not, find what has its address",
	inventory.CauseSecondCluster: "if that cluster is this rack's, restore the data directory from a backup; " +
		"if it is not, stop it or choose another endpoint",
	inventory.CauseKubeadmFailed: "read kubeadm's output on NAME's timeline; the step is tried again by itself",
	inventory.CauseUnhealthy: "check that NAME is on and cabled, and then see `kubectl describe node NAME` or its journal; " +
		"if it is dead, run `pilotlight replace NAME`",
	inventory.CausePodNetwork: "read the log of the pod that is named with `kubectl logs --previous`, " +
		"or correct platform.values in the rack file; NAME then continues by itself",
	inventory.CauseUpgradeFailed: "read NAME's timeline; " +
		"fix the cause, or the version in the rack file, and run `pilotlight upgrade` again; or run `pilotlight replace NAME`",
	inventory.CauseHeld:    "do as the reason says; NAME then continues by itself",
	inventory.CauseFailed:  "read the output on NAME's timeline; the step is tried again by itself",
	inventory.CauseDelayed: "see `pilotlight status` and `pilotlight machines` for what NAME is waiting for",
}
