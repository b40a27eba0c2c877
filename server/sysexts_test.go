package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/squashfs"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// awaitPlan waits for a plan whose blockers say that or, if it is empty, for one with none.
func (r *testRack) awaitPlan(blocker string) (plan inventory.UpgradePlan) {
	r.t.Helper()
	eventually(r.t, func() (err error) {
		plan, err = r.PlanUpgrade(r.t.Context())
		if got := strings.Join(plan.Blockers, "; "); err == nil && (!strings.Contains(got, blocker) || blocker == "" && got != "") {
			return fmt.Errorf("the blockers are %q, want %q", got, blocker)
		}
		return err
	})
	return plan
}

// revealZFS starts an upgrade. Only the agent that replaces the old one tells of the extension, which a snippet enabled.
func (m *testMachine) revealZFS() {
	r := m.rack
	_, err := r.StartUpgrade(r.t.Context(), r.awaitPlan(""), inventory.UpgradeOptions{})
	must(r.t, err)
	m.report.Running.Agent = m.perform(protocol.ReplaceAgent).Agent.SHA256
	m.report.Running.Sysexts.Official = []string{"zfs"}
}

func TestAnUpgradeCarriesASysextThatTheRackFileDoesNotList(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t).start()
	m := r.bootLive("cp1", blank(pinnedSerial)).install().running()
	must(t, r.apply("4593.2.5", "4593.2.6"))
	m.revealZFS()
	prepared := m.perform(protocol.Prepare).Prepare.SysextPayloads
	if len(prepared) != 1 || prepared[0].Name != "flatcar-zfs.gz" {
		t.Fatalf("it downloads %+v", prepared)
	}
	if passed := m.perform(protocol.UpdateOS).Update.SysextPayloads; len(passed) != 1 || passed[0] != prepared[0] {
		t.Errorf("it is updated with %+v", passed)
	}
}

func TestAnUpgradeStopsBeforeItTouchesAMachineWhoseSysextCannotBeHad(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t).start()
	m := r.bootLive("cp1", blank(pinnedSerial)).install().running()
	must(t, r.apply("4593.2.5", "4593.2.6"))
	r.awaitPlan("")
	r.opts.Offline = true
	r.start()
	// The restarted daemon must hear from the machine before it plans an upgrade.
	calling, hangUp := context.WithCancel(t.Context())
	var call sync.WaitGroup
	call.Go(func() {
		for ; calling.Err() == nil; time.Sleep(50 * time.Millisecond) {
			_, _ = m.next(calling)
		}
	})
	r.awaitPlan("")
	hangUp()
	call.Wait()

	m.revealZFS()
	m.standBy()
	eventually(t, func() error {
		if u, err := r.UpgradeStatus(t.Context()); err != nil || u.State != inventory.UpgradeHalted || !strings.Contains(u.Reason, "downloading: ") {
			return fmt.Errorf("got %+v, %w", u, err)
		}
		return nil
	})
	r.awaitPlan("zfs: {official: true}")
}

func TestAVersionBoundSysextBlocksThePlan(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t).start()
	m := r.bootLive("cp1", blank(pinnedSerial)).install().running()
	m.report.Running.Sysexts.VersionBound = []string{"driver"}
	m.standBy()
	r.awaitPlan("")
	must(t, r.apply("4593.2.5", "4593.2.6"))
	r.awaitPlan("cp1 has the sysext driver, which works only on Flatcar 4593.2.5")
}

func TestAnOfficialSysextIsStagedWhereFlatcarLooks(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t).start()
	must(t, r.apply("\nmachines:", "\nsysexts: {zfs: {official: true}}\nmachines:"))
	m := r.bootLive("cp1", blank(pinnedSerial))
	m.expect(protocol.Fetch)
	if step := m.expect(protocol.Install).Install; len(step.Sysexts) != 1 || step.Sysexts[0].Path() != "/etc/flatcar/sysext/flatcar-zfs-4593.2.5.raw" {
		t.Errorf("it stages %+v", step.Sysexts)
	}
}

func TestAListedSysextThatCannotWorkBlocksThePlan(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t).start()
	r.bootLive("cp1", blank(pinnedSerial)).install().running().standBy()
	r.awaitPlan("")

	// An empty image is the simplest that systemd would not merge.
	out, err := os.Create(filepath.Join(t.TempDir(), "tools.raw"))
	must(t, err)
	defer out.Close()
	empty, err := squashfs.Create(file.New(out, false), 0, 0, 0)
	must(t, err)
	must(t, errors.Join(os.Mkdir(filepath.Join(empty.Workspace(), "usr"), 0o755), empty.Finalize(squashfs.FinalizeOptions{})))
	image, err := os.ReadFile(out.Name())
	must(t, err)
	web := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(out.Name()))))
	defer web.Close()

	must(t, r.apply("\nmachines:", fmt.Sprintf("\nsysexts: {tools: {url: %q, sha256: '%x'}}\nmachines:", web.URL+"/tools.raw", sha256.Sum256(image))))
	r.awaitPlan("sysexts.tools: the image is refused")
}
