package main

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/client"
)

// wipeRack has w1 retired. Its daemon hears from no machine, so it is stopped for each report to be written into its database.
type wipeRack struct {
	t   *testing.T
	dir string
}

func (r wipeRack) withStore(use func(*store.Store)) {
	db, err := store.Open(filepath.Join(r.dir, "inventory.db"), slog.New(slog.DiscardHandler))
	check(r.t, err)
	defer db.Close()
	use(db)
}

func (r wipeRack) withDaemon(use func(t *testing.T, dataDir string)) {
	r.t.Run("", func(t *testing.T) {
		startDaemon(t, r.dir)
		use(t, "--data-dir="+r.dir)
	})
}

// wipe runs the command, has the machine report once that follows the wipe, and checks how the command ends.
func (r wipeRack) wipe(report func(*store.Store), wantCode int, pattern string, args ...string) {
	output, done := &followedOutput{following: make(chan struct{})}, make(chan int, 1)
	r.withDaemon(func(t *testing.T, dataDir string) {
		go func() {
			done <- run(r.t.Context(), append(args, "--yes", dataDir), strings.NewReader(""), output, output)
		}()
		select {
		case <-output.following:
		case <-done:
			t.Fatal(output)
		}
	})
	if r.t.Failed() {
		r.t.FailNow()
	}
	r.withStore(report)
	r.withDaemon(func(t *testing.T, _ string) {
		if code := <-done; code != wantCode || !strings.Contains(output.String(), pattern) {
			t.Errorf("got %d and:\n%s\nwant %d and %s", code, output, wantCode, pattern)
		}
	})
}

type followedOutput struct {
	strings.Builder
	following chan struct{}
}

func (o *followedOutput) Write(text []byte) (int, error) {
	const sign = "is to be erased"
	if strings.Contains(string(text), sign) && !strings.Contains(o.String(), sign) {
		defer close(o.following)
	}
	return o.Builder.Write(text)
}

func TestWipe(t *testing.T) {
	if !cutOff(t) {
		return
	}
	r := wipeRack{t, t.TempDir()}
	disks := []inventory.Disk{
		{Path: "/dev/nvme0n1", Serial: "SHARED", WWN: "eui.0A", SizeBytes: 1e12},
		{Path: "/dev/nvme0n2", Serial: "SHARED", WWN: "eui.0B", SizeBytes: 1e12},
		{Path: "/dev/sda", Serial: "Z1", Model: hostile, SizeBytes: 20e12},
	}
	r.withDaemon(func(t *testing.T, dataDir string) {
		expect(t, 0, "applied", "apply", "-f", exampleRack, dataDir)
		expect(t, 1, "w1 is new, and only a retired machine is wiped", "wipe", "w1", dataDir)
	})
	r.withStore(func(db *store.Store) {
		check(t, db.Amend("w1", func(s *lifecycle.State) error {
			s.Phase, s.InstalledAt, s.Hardware = inventory.PhaseRetired, time.Now(), &inventory.Hardware{Disks: disks}
			return nil
		}))
	})
	r.withDaemon(func(t *testing.T, dataDir string) {
		expect(t, 0, `\APATH +SERIAL[^\x1b]*/dev/sda +Z1 +- +20000.0 GB[^\x1b]*--all-disks.\n\z`, "wipe", "w1", dataDir)
		expect(t, 1, `"SHARED" matches 2 disks`, "wipe", "w1", "--disk=SHARED", dataDir)
		expect(t, 1, `has no disk with the serial, WWN or path ""`, "wipe", "w1", "--disk=", dataDir)
		expect(t, 1, `(?s)destroyed:\n  /dev/nvme0n2 .*WWN eui.0B\n  /dev/sda .*Z1.*\n/dev/nvme0n1 .* is left as it is.*not confirmed`,
			"wipe", "w1", "--disk=eui.0b", "--disk=Z1", "--disk=/dev/sda", dataDir)
		daemon, err := client.New(client.Options{DataDir: r.dir})
		check(t, err)
		_, err = daemon.Wipe(t.Context(), "w1", disks[:1])
		check(t, err)
		expect(t, 0, `NOT ERASED: admin cancelled`, "wipe", "w1", "--cancel", dataDir)
	})

	boots := 0
	reporting := func(found []inventory.Disk, outcomes ...inventory.WipeOutcome) func(*store.Store) {
		return func(db *store.Store) {
			boots++
			m, _ := db.Machine("w1")
			ticket, err := db.IssueTicket("w1", m.MACs[0])
			check(t, err)
			check(t, db.Enrol("w1", ticket, fmt.Sprint(boots)))
			check(t, db.Amend("w1", func(s *lifecycle.State) error { s.Hardware = &inventory.Hardware{Disks: found}; return nil }))
			for i, outcome := range outcomes {
				check(t, db.RecordWipe("w1", fmt.Sprint(boots), inventory.DiskWipe{Disk: disks[i], Outcome: outcome}))
			}
		}
	}
	const erased, failed = inventory.DiskErased, inventory.DiskNotErased
	r.wipe(reporting(disks, erased), 0, "1 disk(s) erased and verified, and 2 left", "wipe", "w1", "--disk=eui.0A")
	r.wipe(reporting(disks, erased, failed, erased), 1, "1 of 3 disk(s) of w1 were not erased", "wipe", "w1", "--all-disks")
	added := append([]inventory.Disk{{Path: "/dev/sdb", Serial: "NEW", SizeBytes: 1e12}}, disks...)
	r.wipe(reporting(added, erased, erased, erased), 1, "w1 also has /dev/sdb", "wipe", "w1", "--all-disks")
}
