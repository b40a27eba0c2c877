package server

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/client"
)

const w1Wipe = "/machines/w1/wipe"

func dataDisk(serial string) inventory.Disk {
	disk := used(serial)
	disk.Path = "/dev/sdb"
	return disk
}

// retireW1 installs w1 on the disk SN-A, beside SN-B, and removes it.
func (r *testRack) retireW1() (disks []inventory.Disk) {
	r.t.Helper()
	must(r.t, r.apply("name: w1", "name: w1\n    disk: {serial: SN-A}"))
	w1 := r.bootLive("w1", blank("SN-A"), dataDisk("SN-B")).install().running()
	disks = r.status("w1").Hardware.Disks
	_, err := r.Wipe(r.t.Context(), "w1", disks)
	wantError(r.t, err, "run `pilotlight remove w1` first")
	_, err = r.Remove(r.t.Context(), "w1", client.LeaveOptions{})
	must(r.t, err)
	r.await("w1", inventory.PhaseRetired, "")
	w1.expect(protocol.Leave)
	return disks
}

func (r *testRack) armWipe(disks ...inventory.Disk) {
	r.t.Helper()
	_, err := r.Wipe(r.t.Context(), "w1", disks)
	must(r.t, err)
}

func (r *testRack) wantWipe(state inventory.WipeState, texts ...string) {
	r.t.Helper()
	status := r.status("w1")
	if status.Phase != inventory.PhaseRetired || status.Wipe == nil || status.Wipe.State != state {
		r.t.Fatalf("w1 is %s, with the wipe %+v, not %s", status.Phase, status.Wipe, state)
	}
	for i, text := range texts {
		if got := status.Wipe.Disks[i].String(); !strings.Contains(got, text) {
			r.t.Errorf("got %q, want %q", got, text)
		}
	}
}

func erased(disk inventory.Disk) inventory.DiskWipe {
	return inventory.DiskWipe{Disk: disk, Outcome: inventory.DiskErased, Method: inventory.WipeZeros, Verified: "no marker is left"}
}

func TestAWipeResumesIsRecordedAndInstallsNothing(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t)
	bmc := r.addBMC("w1")
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer log.Close()
	r.opts.Log = slog.New(slog.NewTextHandler(io.MultiWriter(log, t.Output()), &slog.HandlerOptions{Level: slog.LevelError}))
	disks := r.start().retireW1()

	r.armWipe(disks...)
	bmc.wantResets("ForceOff Pxe/Legacy")
	r.wantWipe(inventory.WipeArmed)
	r.api("GET", "/status", "").want(t, 200, "w1: WIPE ARMED by admin until", "pilotlight wipe w1 --cancel")
	r.api("POST", w1Install, `{"erase": true}`).want(t, 409, "wipe w1 --cancel")
	r.api("POST", "/machines/w1/replace", `{}`).want(t, 409, "wipe w1 --cancel")
	r.api("DELETE", "/machines/w1?prune=true", "").want(t, 409, "wipe w1 --cancel")

	live := r.bootLive("w1", disks...)
	live.expect(protocol.Wipe)
	live.report.Wiped = []inventory.DiskWipe{erased(disks[0]), {Disk: disks[1], Method: inventory.WipeZeros, Percent: 40, ZeroedBytes: 4e10}}
	live.expect(protocol.Wipe)

	// The power fails, on the appliance too. The install disk is blank by now.
	r.start().wantWipe(inventory.WipeRunning, "was erased", "40%")
	cut := live
	live = r.bootLive("w1", blank("SN-A"), disks[1])
	if left := live.expect(protocol.Wipe).Wipe.Disks; len(left) != 1 || left[0].Disk.Serial != "SN-B" || left[0].ZeroedBytes != 4e10 {
		t.Fatalf("it is to carry on with %+v", left)
	}
	_, err = cut.next(t.Context())
	wantError(t, err, "403")
	live.report.Wiped = []inventory.DiskWipe{erased(disks[1])}
	live.expect(protocol.EndWipe)
	r.start().wantWipe(inventory.WipeSucceeded, "was erased by zeros", "was erased by zeros")
	r.wantDiskBoot("w1")
	live.report.Result = nil
	live.expect(protocol.EndWipe)

	timeline, err := r.Timeline(t.Context(), "w1")
	must(t, err)
	logged, err := os.ReadFile(log.Name())
	must(t, err)
	for _, disk := range disks {
		if !slices.ContainsFunc(timeline, func(e inventory.Entry) bool {
			return strings.Contains(e.Message, "was erased by zeros") && strings.Contains(e.Message, disk.Serial)
		}) {
			t.Errorf("the timeline lacks %s: %+v", disk.Serial, timeline)
		}
		if want := "token=admin machine=w1 serial=" + disk.Serial + ` wwn="" model="" bytes=100000000000 outcome=erased method=zeros`; strings.Count(string(logged), want) != 1 {
			t.Errorf("the audit log does not have %q once", want)
		}
	}
	r.wantNoSerialForReaders()

	_, err = r.Replace(t.Context(), "w1", client.LeaveOptions{})
	must(t, err)
	r.await("w1", inventory.PhaseNew, "")
	r.bootLive("w1", blank("SN-A")).install()
}

func (r *testRack) wantNoSerialForReaders() {
	r.t.Helper()
	secret, err := r.MakeToken(r.t.Context(), "wall", inventory.ReadOnly)
	must(r.t, err)
	reader := *r
	reader.token = secret
	for _, path := range []string{"/machines/w1", "/machines/w1/timeline"} {
		answer := reader.api("GET", path, "")
		if answer.want(r.t, 200, "erased"); strings.Contains(answer.body, "SN-") {
			r.t.Errorf("a reader sees a serial in %s", answer.body)
		}
	}
	reader.api("DELETE", w1Wipe, "").want(r.t, 403)
}

func TestAWipeTakesOnlyTheDisksThatWereShown(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t).start()
	disks := r.retireW1()
	r.api("POST", w1Wipe, `{"disks": []}`).want(t, 422)
	_, err := r.Wipe(t.Context(), "w1", []inventory.Disk{dataDisk("SN-C")})
	wantError(t, err, "has no disk with the serial")

	// Another disk has the path by now. The agent says that it has erased that, and a third that nobody named.
	r.armWipe(disks[1])
	live := r.bootLive("w1", disks[0], dataDisk("SN-C"))
	live.report.Wiped = []inventory.DiskWipe{erased(dataDisk("SN-C")), erased(disks[0])}
	live.expect(protocol.EndWipe)
	r.wantWipe(inventory.WipeFailed, "NOT ERASED: the machine has no disk with the serial")

	// The two have been made an array since they were reported.
	mirrored := []inventory.Disk{disks[0], dataDisk("SN-C")}
	mirrored[0].Holders = []inventory.Holder{{Path: "/dev/md0", Type: "raid0", AlsoOn: []string{"/dev/sdb"}}}
	r.armWipe(disks[0])
	r.bootLive("w1", mirrored...).expect(protocol.EndWipe)
	r.wantWipe(inventory.WipeFailed, "also on /dev/sdb and would be damaged")

	r.armWipe(mirrored...)
	live = r.bootLive("w1", mirrored...)
	live.expect(protocol.Wipe)
	unverified := erased(mirrored[1])
	unverified.Verified = ""
	live.report.Wiped = []inventory.DiskWipe{erased(mirrored[0]), unverified}
	live.expect(protocol.EndWipe)
	r.wantWipe(inventory.WipeFailed, "was erased", "has not verified")

	_, err = r.Erase(t.Context(), "w1", nil)
	must(t, err)
	_, err = r.Wipe(t.Context(), "w1", mirrored)
	wantError(t, err, "install w1 --cancel")
	r.bootLive("w1", blank("SN-A")).install()
}

func TestAWipeEndsWithACancelOrARestore(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t).start()
	disks := r.retireW1()
	r.api("DELETE", w1Wipe, "").want(t, 409, "no erase is armed")

	r.armWipe(disks...)
	late := r.follow(r.script("w1"))
	r.api("DELETE", w1Wipe, "").want(t, 200, "admin cancelled the wipe")
	wantError(t, late.enrol(), "403")
	r.wantDiskBoot("w1")

	r.armWipe(disks...)
	live := r.bootLive("w1", disks...)
	live.report.Wiped = []inventory.DiskWipe{{Disk: disks[0], Method: inventory.WipeZeros}}
	live.expect(protocol.Wipe)
	r.api("DELETE", w1Wipe, "").want(t, 200)
	live.expect(protocol.EndWipe)
	r.wantWipe(inventory.WipeFailed, "NOT ERASED, or only in part", "NOT ERASED: admin cancelled")

	r.armWipe(disks...)
	live = r.bootLive("w1", disks...)
	if about := r.moveTo(r.backUp()); !strings.Contains(strings.Join(about.Warnings, "\n"), "void: w1") {
		t.Errorf("the restore warns of %q", about.Warnings)
	}
	r.start().wantWipe(inventory.WipeFailed, "restored from a backup")
	live.expect(protocol.EndWipe)
	r.wantDiskBoot("w1")
}
