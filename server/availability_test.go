package server

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
)

func TestOneClientCannotFillTheOperatorPort(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	r.opts.Listen = "192.0.2.1:7070"
	r.start()
	addAddress(t, "lo", "192.0.2.200/32")
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(192, 0, 2, 200)}}
	for range 300 {
		conn, err := dialer.Dial("tcp", r.opts.Listen)
		must(t, err)
		t.Cleanup(func() { conn.Close() })
	}
	r.api("GET", "/status", "").want(t, 200, `"operator":44`)
}

func TestTheDiscoveryListCanBeEmptied(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "name: demo", "name: demo\ndiscovery: true").start()
	m := r.bootLive("w1")
	report := func(n int) error {
		return m.post(t.Context(), protocol.DiscoverPath, protocol.Discovery{MAC: inventory.MAC{2, 0, 0, 0, byte(n >> 8), byte(n)}},
			new(protocol.Step))
	}
	for n := range 256 {
		must(t, report(n))
	}
	machines, err := r.Machines(t.Context())
	must(t, err)
	name := machines[len(machines)-1].Name
	r.api("GET", "/status", "").want(t, 200, "the discovery list is full")
	r.api("DELETE", "/discovered/w1", "").want(t, 404, "no discovered machine")
	r.api("DELETE", "/discovered/"+name, "").want(t, 200, name)
	r.api("GET", "/machines/"+name, "").want(t, 404)
	r.api("DELETE", "/discovered", "").want(t, 200)
	if machines, _ := r.start().Machines(t.Context()); len(machines) != 3 {
		t.Fatalf("%d machines are left", len(machines))
	}
	must(t, report(256))
}

func TestAFullDiskShowsInTheStatus(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	awaitLog := r.logToFile()
	must(t, os.Mkdir(r.opts.DataDir, 0o700))
	must(t, syscall.Mount("tmpfs", r.opts.DataDir, "tmpfs", 0, "size=2g"))
	t.Cleanup(func() { _ = syscall.Unmount(r.opts.DataDir, syscall.MNT_DETACH) })
	r.start().bootLive("w1", blank("A")).install()
	r.awaitNotice("")

	// A download that is under way gives up its part when the disk fills, so that must be done until no space comes back.
	eventually(t, func() error {
		var disk syscall.Statfs_t
		ballast := filepath.Join(r.opts.DataDir, "ballast")
		must(t, errors.Join(os.RemoveAll(ballast), syscall.Statfs(r.opts.DataDir, &disk)))
		size := fmt.Sprint("size=", (disk.Blocks-disk.Bfree)*uint64(disk.Bsize)+1<<20)
		if err := syscall.Mount("", r.opts.DataDir, "", syscall.MS_REMOUNT, size); err != nil {
			return err // More has been written since.
		}
		if err := os.WriteFile(ballast, make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			return errors.Join(errors.New("the ballast did not fill the disk"), err)
		}
		time.Sleep(2 * time.Second)
		if must(t, syscall.Statfs(r.opts.DataDir, &disk)); disk.Bfree > 0 {
			return errors.New("space has come back")
		}
		return nil
	})
	if script := r.script("w1"); !strings.Contains(script, "disk") {
		t.Errorf("an installed machine got:\n%s", script)
	}
	r.awaitNotice("the disk is full")
	awaitLog("the disk is full")
	must(t, syscall.Mount("", r.opts.DataDir, "", syscall.MS_REMOUNT, "size=2g"))
	r.awaitNotice("")
}

func TestNoMachineMayTakeTheAppliancesName(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	const machine = `{"macs": ["02:00:00:00:00:09"]}`
	r.api("PUT", "/machines/pilotlight", machine).want(t, 422, "pilotlight.demo.internal is the appliance's")
	r.api("PUT", "/machines/api", machine).want(t, 422, "api.demo.internal is the Kubernetes API's")

	// An earlier release had no such check.
	r.stop()
	text, err := os.ReadFile(r.opts.RackFile)
	must(t, err)
	must(t, os.WriteFile(r.opts.RackFile, []byte(strings.Replace(string(text), "name: w2", "name: pilotlight", 1)), 0o600))
	file, err := rackfile.Read(r.opts.RackFile)
	must(t, err)
	db, err := store.Open(filepath.Join(r.opts.DataDir, "inventory.db"), r.opts.Log)
	must(t, err)
	_, err = db.Apply(file)
	must(t, errors.Join(err, db.Close()))
	r.start()
	if _, script := get(t, bootURL+"/ipxe/52-54-00-00-00-03"); !strings.Contains(script, "kernel") {
		t.Errorf("the machine is not served:\n%s", script)
	}
	r.awaitNotice("is the appliance's")
}

func TestALostLeaseJournalIsReported(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	awaitLog := r.logToFile()
	r.start().stop()

	// A copy of an open store's files is what kill -9 would leave.
	db, err := store.Open(filepath.Join(r.opts.DataDir, "inventory.db"), r.opts.Log)
	must(t, err)
	for n := range byte(3) {
		addr, err := db.Offer(inventory.MAC{2, n}, db.Rack().Network.Subnets)
		must(t, errors.Join(err, db.Lease(inventory.MAC{2, n}, addr, time.Now().Add(time.Hour)), db.SyncLeases()))
	}
	crashed := t.TempDir()
	must(t, errors.Join(os.CopyFS(crashed, os.DirFS(r.opts.DataDir)), db.Close(), os.Remove(filepath.Join(crashed, "inventory.db-leases"))))

	r.opts.DataDir = crashed
	for range 2 {
		r.start().api(http.MethodGet, "/status", "").want(t, 200, "the lease journal was missing")
		r.api(http.MethodGet, "/leases", "").want(t, 200, "set aside 192.0.2.102")
	}
	awaitLog("the lease journal was missing")
}
