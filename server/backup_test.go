package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/vishvananda/netlink"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/backup"
)

func (r *testRack) backUp() *bytes.Buffer {
	r.t.Helper()
	var archive bytes.Buffer
	_, err := r.Backup(r.t.Context(), &archive)
	must(r.t, err)
	return &archive
}

// moveTo stops the appliance, and readies a new one from an archive.
func (r *testRack) moveTo(archive io.Reader) inventory.Backup {
	r.t.Helper()
	r.stop()
	r.opts.DataDir, r.opts.RackFile = r.t.TempDir(), ""
	about, err := backup.Restore(archive, r.opts.DataDir)
	must(r.t, err)
	return about
}

func TestARestoredApplianceTakesOverAndReinstallsNothing(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "    disk: {serial: "+pinnedSerial+"}\n", "")
	var log bytes.Buffer
	r.opts.Log = slog.New(slog.NewTextHandler(io.MultiWriter(&log, t.Output()), nil))
	cp1 := r.start().bootLive("cp1", blank("unpinned")).install()
	r.bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "--erase")
	_, err := r.Erase(t.Context(), "w1", nil)
	must(t, err)
	booting := r.follow(r.script("w1"), used("A"))
	reader, err := r.MakeToken(t.Context(), "wall", inventory.ReadOnly)
	must(t, err)
	admin, archive := r.token, r.backUp()

	must(t, booting.enrol())
	booting.install()
	installed := used("A")
	installed.Flatcar, installed.Formatted, installed.System = true, true, inventory.System{Machine: "w1", Key: r.status("w1").AgentKey}

	about := r.moveTo(archive)
	if warnings := strings.Join(about.Warnings, "\n"); about.Address.String() != "192.0.2.1" || !strings.Contains(warnings, "void: w1") || !strings.Contains(warnings, "since: wall") {
		t.Errorf("got %+v", about)
	}
	if !strings.Contains(log.String(), "method=POST path=/api/v1/backup status=200") {
		t.Error("the backup was not audited")
	}
	for _, token := range []string{admin, reader} {
		r.start().api("GET", "/whoami", "", "Authorization", "Bearer "+token).want(t, 200)
	}
	r.wantDiskBoot("cp1")
	cp1.expectWait(inventory.PhaseWaiting, "approve")

	wantError(t, booting.enrol(), "not the machine's latest")
	r.bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "--erase")
	r.bootLive("w1", installed).expect(protocol.Reboot)
	r.wantDiskBoot("w1")
}

func TestARestoredApplianceServesTheOldControllersImage(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	r.start().stop()
	build := filepath.Join(t.TempDir(), "pilotlight")
	must(t, os.WriteFile(build, []byte("an older build"), 0o600))
	assets, err := mirror.Open(mirror.Options{Dir: filepath.Join(r.opts.DataDir, "assets"), Executable: build})
	must(t, err)
	image, err := assets.OwnImage()
	must(t, err)
	db, err := store.Open(filepath.Join(r.opts.DataDir, "inventory.db"), r.opts.Log)
	must(t, err)
	must(t, db.UpdateCluster(func(c *lifecycle.Cluster) error {
		c.ControllerImage = image
		return nil
	}))
	must(t, db.Close())

	r.moveTo(r.start().backUp())
	r.moveTo(r.start().backUp())
	ref, err := name.ParseReference("192.0.2.1:8443/" + image)
	must(t, err)
	pulled, err := remote.Image(ref, remote.WithTransport(r.start().http.Transport))
	must(t, err)
	must(t, validate.Image(pulled, validate.Fast))
	layers, err := pulled.Layers()
	must(t, err)
	layer, err := layers[0].Compressed()
	must(t, err)
	defer layer.Close()
	if content, err := io.ReadAll(layer); err != nil || !bytes.Contains(content, []byte("an older build")) {
		t.Errorf("its layer has %d bytes: %v", len(content), err)
	}
}

func TestARestoredApplianceAsksForItsInterfaceAndTheOldAddress(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	w1 := r.bootLive("w1", blank("A")).install()
	r.moveTo(r.backUp())
	r.opts.Interface = ""
	r.start().api("GET", "/status", "").want(t, 200, "has no --interface")

	r.opts.Interface = "rack0"
	link, err := netlink.LinkByName("rack0")
	must(t, err)
	must(t, netlink.AddrDel(link, &netlink.Addr{IPNet: &net.IPNet{IP: net.IPv4(192, 0, 2, 1), Mask: net.CIDRMask(24, 32)}}))
	addAddress(t, "rack0", "192.0.2.2/24")
	r.start().api("GET", "/status", "").want(t, 200, "call the appliance at 192.0.2.1")

	addAddress(t, "rack0", "192.0.2.1/24")
	if status, err := r.start().Status(t.Context()); err != nil || len(notices(status)) > 0 {
		t.Errorf("got %q and %v", status.Notices, err)
	}
	w1.expectWait(inventory.PhaseInstalled, "waiting for the Kubernetes API")
}

func TestARestoredApplianceLearnsTheAddressOfALaterMachine(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "    address: 192.0.2.21\n", "").start()
	archive := r.backUp()
	must(t, r.apply("name: w1\n", "name: w1\n    address: 192.0.2.21\n"))
	w1 := r.bootLive("w1", blank("A"))
	r.moveTo(archive)
	r.start()

	onDisk := netip.MustParseAddr("192.0.2.180")
	addAddress(t, "lo", onDisk.String()+"/32")
	settings := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{w1.key}}
	settings.RootCAs.AppendCertsFromPEM([]byte(w1.config.CA))
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: onDisk.AsSlice()}}
	r.http = &http.Client{Transport: &http.Transport{TLSClientConfig: settings, DialContext: dialer.DialContext}}
	r.fetch("POST", "https://192.0.2.1:8443"+protocol.NextPath, "{}").want(t, 403)

	leases, err := r.Leases(t.Context())
	if err != nil || !slices.ContainsFunc(leases, func(l inventory.LeaseView) bool { return l.Address == onDisk && l.Holder == "w1" }) {
		t.Errorf("got %v and %v", leases, err)
	}
}

func TestABackupHasEveryWriteThatWasAnsweredBeforeIt(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	ctx, cancel := context.WithCancel(t.Context())
	var answered atomic.Int32
	var writer sync.WaitGroup
	defer writer.Wait()
	defer cancel()
	const writes = 200
	writer.Go(func() {
		for i := 0; i < writes && ctx.Err() == nil; i++ {
			if _, err := r.MakeToken(t.Context(), fmt.Sprint("t", i), inventory.ReadOnly); err != nil {
				t.Error(err)
			}
			answered.Add(1)
		}
	})
	for before := 0; before < writes; {
		before = int(answered.Load())
		dir := t.TempDir()
		_, err := backup.Restore(r.backUp(), dir)
		must(t, err)
		db, err := store.Open(filepath.Join(dir, "inventory.db"), r.opts.Log)
		must(t, err)
		tokens, err := db.Tokens()
		must(t, db.Close())
		if _, gapless := tokens[fmt.Sprint("t", len(tokens)-1)]; err != nil || len(tokens) < before || len(tokens) > 0 && !gapless {
			t.Fatalf("it has %d tokens, after %d were made: %v", len(tokens), before, err)
		}
	}
}

func TestARestoreGivesNoRevokedAdminItsAccessBack(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	secrets := map[string]string{}
	for name, role := range map[string]inventory.Access{"ci": inventory.Admin, "former": inventory.Admin, "wall": inventory.ReadOnly} {
		secret, err := r.MakeToken(t.Context(), name, role)
		must(t, err)
		secrets[name] = "Bearer " + secret
	}
	archive := r.backUp()
	must(t, r.RevokeToken(t.Context(), "former"))

	if warnings := strings.Join(r.moveTo(archive).Warnings, "\n"); !strings.Contains(warnings, "resume NAME`: ci, former") {
		t.Errorf("got the warnings %q", warnings)
	}
	r.start().api("GET", "/whoami", "", "Authorization", secrets["former"]).want(t, 401, "token resume former")
	r.api("POST", "/tokens/ci/resume", "", "Authorization", secrets["ci"]).want(t, 401)
	r.api("POST", "/tokens/ci/resume", "", "Authorization", secrets["wall"]).want(t, 403)
	r.api("GET", "/tokens", "").want(t, 200, `"suspended":true`)
	r.api("POST", "/tokens/absent/resume", "").want(t, 404)
	r.api("POST", "/tokens/ci/resume", "").want(t, 200)

	r.start().api("GET", "/tokens", "", "Authorization", secrets["ci"]).want(t, 200)
	r.api("GET", "/whoami", "", "Authorization", secrets["former"]).want(t, 401)
}
