package server

import (
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const w1Install = "/machines/w1/install"

// installedOn is the disk A, as a live system sees it once w1 has been installed on it.
func (r *testRack) installedOn() inventory.Disk {
	disk := used("A")
	disk.Flatcar, disk.Formatted, disk.System = true, true, inventory.System{Machine: "w1", Key: r.status("w1").AgentKey}
	return disk
}

func (r *testRack) wantManagedAsBefore(before inventory.MachineStatus, agent *testMachine) {
	r.t.Helper()
	if got := r.status("w1"); got.Phase != before.Phase || got.AgentKey != before.AgentKey || !got.InstalledAt.Equal(before.InstalledAt) {
		r.t.Errorf("w1 was %+v\nand is %+v", before, got)
	}
	agent.report.Configured = "unknown"
	agent.expect(protocol.Configure)
}

func TestAPermitChangesNothingAndCanBeWithdrawn(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t)
	bmc := r.addBMC("w1")
	w1 := r.start().bootLive("w1", blank("A")).install().running()
	before := r.status("w1")
	r.api("DELETE", w1Install, "").want(t, 409, "no erase is armed")

	bmc.setFault("deaf")
	_, err := r.Erase(t.Context(), "w1", nil)
	wantError(t, err, "pilotlight install w1 --cancel")
	r.start().wantManagedAsBefore(before, w1)
	r.api("GET", "/machines/w1", "").want(t, 200, `"erase":{"disk":"/dev/sda (100.0 GB)","by":"admin","expires":"20`)
	if summary := r.status("w1").Summary(); !strings.Contains(summary, "ERASE ARMED by admin") {
		t.Errorf("the summary is %q", summary)
	}
	if _, metrics := get(t, "http://"+inventory.DefaultListen+"/metrics"); !strings.Contains(metrics, "pilotlight_machines_erase_armed 1") {
		t.Error("the metrics do not count the armed erase")
	}

	// It is on its way into the live system when the permit is withdrawn.
	late := r.follow(r.script("w1"))
	r.api("DELETE", w1Install, "").want(t, 200, "")
	wantError(t, late.enrol(), "403")
	r.wantDiskBoot("w1")
	r.wantManagedAsBefore(before, w1)
	if got := r.status("w1"); got.ErasePermitted || got.Alarm != nil || strings.Contains(got.Summary(), "ARMED") {
		t.Errorf("got %+v", got)
	}
}

func TestAPermitCanBeWithdrawnUntilTheFirstWrite(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t).start()
	w1 := r.bootLive("w1", blank("A")).install().running()
	before, disk := r.status("w1"), r.installedOn()
	_, err := r.Erase(t.Context(), "w1", nil)
	must(t, err)
	live := r.bootLive("w1", disk)
	live.expect(protocol.Fetch)

	r.start().api("DELETE", w1Install, "").want(t, 200, "")
	_, err = live.next(t.Context())
	wantError(t, err, "403") // That makes a live agent reboot.
	r.wantDiskBoot("w1")
	r.wantManagedAsBefore(before, w1)
}

func TestTheOldAgentIsRevokedOnlyByTheFirstWrite(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t).start()
	old := r.bootLive("w1", blank("A")).install().running()
	before, disk := r.status("w1"), r.installedOn()
	_, err := r.Erase(t.Context(), "w1", nil)
	must(t, err)

	// The live system dies before it writes, and the firmware falls back to the disk.
	r.bootLive("w1", disk).expect(protocol.Fetch)
	old.report.Configured = "unknown"
	old.expect(protocol.Configure)
	r.wantManagedAsBefore(before, old)

	live := r.bootLive("w1", disk)
	live.expect(protocol.Fetch)
	live.expect(protocol.Install)
	_, err = old.next(t.Context())
	wantError(t, err, "403")
	live.expect(protocol.Reboot)
	r.wantDiskBoot("w1")
}

func TestErasingAMemberDrainsItFirst(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	w1 := r.bootLive("w1", blank("A")).install()
	w1.report.InCluster = true
	w1.expectWait(inventory.PhaseInstalled, "kubeadm has finished")
	before := r.status("w1")

	// No API answers here, so the drain cannot end.
	_, err := r.Erase(t.Context(), "w1", nil)
	must(t, err)
	if r.wantDiskBoot("w1"); t.Failed() {
		return
	}
	r.await("w1", inventory.PhaseInstalled, "replacement: draining")
	r.api("GET", "/machines/w1", "").want(t, 200, `"erase":{"disk":"/dev/sda (100.0 GB)","by":"admin"}`)
	r.api("GET", "/machines/w1/impact", "").want(t, 200, `"member":true`)

	r.api("DELETE", w1Install, "").want(t, 200, "")
	if got := r.status("w1"); got.Chore != nil || got.Setback != nil {
		t.Errorf("got %+v", got)
	}
	r.wantManagedAsBefore(before, w1)
}

func TestAMachineDoesNotJoinWhileItsEraseIsArmed(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	cp1 := r.bootLive("cp1", blank(pinnedSerial)).install()
	_, err := r.Erase(t.Context(), "cp1", nil)
	must(t, err)
	if r.status("cp1").Phase != inventory.PhaseInstalled {
		t.Fatalf("got %+v", r.status("cp1"))
	}
	cp1.expectWait(inventory.PhaseInstalled, "does not join")
	r.api("DELETE", "/machines/cp1/install", "").want(t, 200, "")
	cp1.expect(protocol.Init)
}

func TestErasingTheControlPlaneThatCannotInitialiseLetsAnotherTry(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "name: w1", "name: w1\n    roles: control-plane\n    disk: {serial: B}").start()
	cp1 := r.bootLive("cp1", blank(pinnedSerial)).install()
	cp1.expect(protocol.Init)
	_, err := r.Erase(t.Context(), "cp1", nil)
	wantError(t, err, "initialising the cluster")

	cp1.report.Result.Error = "kubeadm gave up"
	cp1.expectWait(inventory.PhaseFailed, "kubeadm gave up")
	_, err = r.Erase(t.Context(), "cp1", nil)
	must(t, err)
	r.await("cp1", inventory.PhaseNew, "")
	cp1.expect(protocol.Yield) // It holds the cluster's keys.
	r.bootLive("w1", blank("B")).install().expect(protocol.Init)
}

func TestASnippetWipesOnlyADiskThatThePromptNamed(t *testing.T) {
	if !isolated(t) {
		return
	}
	const wipesData = `{"macs": ["52:54:00:00:00:02"], "address": "192.0.2.21", "disk": {"serial": "A"},
		"ignition": ["{\"ignition\": {\"version\": \"3.4.0\"}, \"storage\": {\"disks\": [{\"device\": \"/dev/disk/by-id/data\", \"wipeTable\": true}]}}"]}`
	asData := func(disk inventory.Disk) inventory.Disk {
		disk.Path, disk.Links = "/dev/sdx", []string{"/dev/disk/by-id/data"}
		return disk
	}
	r := newFlatcarRack(t).start()
	must(t, r.apply("name: w1", "name: w1\n    disk: {serial: A}"))
	r.bootLive("w1", blank("A"), asData(blank("B"))).install().running()
	disk := r.installedOn()
	_, err := r.Erase(t.Context(), "w1", nil)
	must(t, err)

	// The snippet comes after the permit. The disk was blank when it was last reported, and has filled since.
	r.api("PUT", "/machines/w1", wipesData).want(t, 200)
	r.api("GET", "/machines/w1/impact", "").want(t, 200, "/dev/sdx")
	live := r.bootLive("w1", disk, asData(used("B")))
	live.expect(protocol.Fetch)
	live.expectWait(inventory.PhaseWaiting, "a snippet would erase /dev/sdx")

	// It is held with its installed system intact, so no file may drop it.
	r.api("DELETE", "/machines/w1?prune=true", "").want(t, 409, "--cancel")
	_, err = r.Erase(t.Context(), "w1", nil)
	must(t, err)
	live.expect(protocol.Install)
}
