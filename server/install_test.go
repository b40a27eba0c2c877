package server

import (
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

func TestABlankDiskIsInstalledExactlyOnce(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	w1 := r.bootLive("w1", blank("A"))
	w1.expect(protocol.Fetch)
	if step := w1.expect(protocol.Install).Install; step.Erase || !strings.Contains(string(step.Ignition), "192.0.2.21") {
		t.Errorf("got %+v", step)
	}
	done := w1.report
	w1.expect(protocol.Reboot)

	r.start()
	r.wantDiskBoot("w1")
	w1.report = done // The answer was lost, so it says the same again.
	w1.expect(protocol.Reboot)
	wantError(t, w1.enrol(), "the machine is installed")
	r.wantAlarm("w1", "the machine is installed")
	if status := r.status("w1"); status.Installs != 1 || status.Phase != inventory.PhaseInstalled {
		t.Errorf("got %+v", status)
	}
}

func TestAnAgentThatCannotWriteExtentsIsNotToldToInstall(t *testing.T) {
	if !isolated(t) {
		return
	}
	w1 := newRack(t).start().bootLive("w1", blank("A"))
	w1.report.WritesExtents = false
	w1.expectWait(inventory.PhaseWaiting, "netboot it again")
}

func TestADiskWithDataWaitsForItsOwnPermit(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	_, err := r.Erase(t.Context(), "w1", nil)
	wantError(t, err, "has not reported its disks")

	r.bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "pilotlight install w1 --erase")
	_, err = r.Erase(t.Context(), "w1", new(used("B")))
	wantError(t, err, "the target disk of w1 is now")
	_, err = r.Erase(t.Context(), "w1", new(used("A")))
	must(t, err)

	r.start()
	r.bootLive("w1", used("B")).expectWait(inventory.PhaseWaiting, "holds data (xfs)")
	r.awaitCause("w1", "disk-not-blank")
	r.bootLive("w1", used("A"), blank("C")).expectWait(inventory.PhaseWaiting, "set disk.serial")
	r.awaitCause("w1", "ambiguous-disk")
	r.bootLive("w1", used("A")).install()
	r.wantDiskBoot("w1")

	// A second operator, who was shown the disk before that install, now agrees.
	_, err = r.Erase(t.Context(), "w1", new(used("A")))
	wantError(t, err, "has changed since it was shown")
}

func TestALookAtItsScriptDoesNotHideWhyAMachineWaits(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	w1 := r.bootLive("w1", used("A"))
	w1.expectWait(inventory.PhaseWaiting, "--erase")
	r.script("w1")
	w1.standBy() // expectWait could hang up before its report arrives, since the message may be there already.
	r.awaitCause("w1", "disk-not-blank")
}

func TestAnInstallThatIsCutShortStartsOver(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	// Nothing was written yet, so what the disk has gained is someone else's.
	r.bootLive("w1", blank("A")).expect(protocol.Fetch)
	r.bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "--erase")

	w1 := r.bootLive("w1", blank("A"))
	w1.expect(protocol.Fetch)
	w1.expect(protocol.Install)
	w1.report.Result.Error = "dd: I/O error\nits whole output"
	w1.expectWait(inventory.PhaseFailed, "install failed: dd: I/O error")
	r.awaitCause("w1", "install-failed")

	w1 = r.bootLive("w1", used("A"))
	w1.expect(protocol.Fetch)
	if !w1.expect(protocol.Install).Install.Erase {
		t.Error("the agent would refuse the half-written disk")
	}
	// It loses power before it can report, and its firmware then prefers the disk.
	w1.report = protocol.Report{}
	w1.expectWait(inventory.PhaseInstalled, "waiting for the Kubernetes API")
	r.wantDiskBoot("w1")
}

func TestDataThatAppearsAtTheLastMomentIsKept(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	w1 := r.bootLive("w1", blank("A"))
	w1.expect(protocol.Fetch)
	w1.expect(protocol.Install)
	w1.report.Result.Error, w1.report.Result.Unwritten = "/dev/sda now holds data", true
	w1.expectWait(inventory.PhaseFailed, "now holds data")
	r.bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "--erase")
}

func TestALostDatabaseErasesNothing(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	r.bootLive("w1", blank("A")).install()
	r.stop()
	must(t, os.Remove(filepath.Join(r.opts.DataDir, "inventory.db")))
	r.start().bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "--erase")
}

func TestALostDataDirectoryLeavesInstalledMachinesToTheirDisks(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	r.bootLive("w1", blank("A")).install()
	disk := used("A")
	disk.Flatcar, disk.Formatted, disk.System = true, true, inventory.System{Machine: "w1", Key: r.status("w1").AgentKey}
	r.stop()
	must(t, os.RemoveAll(r.opts.DataDir))

	w1 := r.start().bootLive("w1", disk, blank("B"))
	w1.expect(protocol.Reboot)
	r.wantDiskBoot("w1")
	r.awaitCause("w1", "unmanaged")
	r.api("POST", "/assets/prune", "").want(t, 409, "may be in a cluster")
	w1.report = protocol.Report{}
	_, err := w1.next(t.Context())
	wantError(t, err, "403")

	r.bootLive("cp1", blank(pinnedSerial)).install().expectWait(inventory.PhaseWaiting, "w1 was installed before this database began")
	r.awaitCause("cp1", "second-cluster")
}

func TestAFoundInstallCanBeErased(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	disk := used("A")
	disk.System = inventory.System{Machine: "another", Key: "old"}
	r.bootLive("w1", disk).expectWait(inventory.PhaseWaiting, "--erase")
	disk.System.Machine = "w1"
	r.bootLive("w1", disk).expect(protocol.Reboot)
	_, err := r.Erase(t.Context(), "w1", nil)
	must(t, err)
	r.bootLive("w1", disk).install()
	if status := r.status("w1"); status.Installs != 1 || status.Diagnosis != nil {
		t.Errorf("got %+v", status)
	}
}

func TestARestoredPermitErasesNothing(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	r.bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "--erase")
	r.start() // No call of that agent may still be waiting, or it would use the permit.
	_, err := r.Erase(t.Context(), "w1", nil)
	must(t, err)
	r.stop()
	database := filepath.Join(r.opts.DataDir, "inventory.db")
	backup, err := os.ReadFile(database)
	must(t, err)

	w1 := r.start().bootLive("w1", used("A")).install()
	r.stop()
	must(t, os.WriteFile(database, backup, 0o600))
	r.start()
	_, err = w1.next(t.Context())
	wantError(t, err, "403")
	r.await("w1", inventory.PhaseWaiting, "refused the agent")
	r.bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "--erase")
}

func TestASecondFlatcarDiskHoldsTheInstall(t *testing.T) {
	if !isolated(t) {
		return
	}
	old := inventory.Disk{Path: "/dev/sdb", Serial: "OLD", Flatcar: true}
	newRack(t).start().bootLive("cp1", blank(pinnedSerial), old).expectWait(inventory.PhaseWaiting, "/dev/sdb (0.0 GB) has Flatcar's")
}

func TestOnlyTheLatestEnrolmentSpeaksForAMachine(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	first := r.bootLive("w1", blank("A"))
	wantError(t, first.enrol(), "another agent has used it")
	r.wantAlarm("w1", "refused an enrolment from 192.0.2.21")
	for _, ticket := range []string{first.config.Ticket, ""} {
		if code, _ := get(t, "http://192.0.2.1:8080/ignition/"+macs["w1"]+"?ticket="+ticket); code != http.StatusForbidden {
			t.Errorf("got %d for the ticket %q", code, ticket)
		}
	}

	second := r.bootLive("w1", blank("A"))
	_, err := first.next(t.Context())
	wantError(t, err, "403")
	second.key = tls.Certificate{}
	_, err = second.next(t.Context())
	wantError(t, err, "403")
}

func TestAMachineWaitsForItsAssets(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	r.opts.Offline = true
	if script := r.start().script("w1"); strings.Contains(script, "kernel") || !strings.Contains(script, "chain") {
		t.Errorf("got:\n%s", script)
	}
	r.await("w1", inventory.PhaseNew, "waiting for Flatcar 4593.2.5")
	r.awaitCause("w1", "asset-missing")
}
