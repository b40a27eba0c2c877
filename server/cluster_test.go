package server

import (
	"fmt"
	"maps"
	"net"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/client"
)

const pinnedSerial = "S4EVNX0N123456"

func TestTheClusterIsInitialisedOnce(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	_, err := r.Kubeconfig(t.Context(), client.KubeconfigOptions{Lifetime: time.Hour})
	wantError(t, err, "no cluster yet")

	cp1 := r.bootLive("cp1", blank(pinnedSerial)).install()
	keys := cp1.expect(protocol.Init).Kubeadm.Files

	// The daemon dies before the step arrives. The next has the same keys.
	r.start()
	cp1.report.Result = nil
	if again := cp1.expect(protocol.Init).Kubeadm.Files; len(keys["pki/ca.key"]) == 0 || string(again["pki/ca.key"]) != string(keys["pki/ca.key"]) {
		t.Error("the second attempt has other keys")
	}

	cp1.report.InCluster = true
	cp1.expectWait(inventory.PhaseJoining, "kubeadm has finished")
	eventually(t, func() error {
		_, err := r.Kubeconfig(t.Context(), client.KubeconfigOptions{Lifetime: time.Hour})
		return err
	})
	_, err = r.Erase(t.Context(), "cp1", nil)
	wantError(t, err, "it is the only control plane")
	r.api("POST", "/snapshots/etcd-20200101T000000Z.db/restore", "{}").want(t, 404, "no such snapshot")

	cp1.report.InCluster = false
	cp1.expectWait(inventory.PhaseWaiting, "never initialised twice")
}

func TestAnUnpinnedControlPlaneWaitsForApproval(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "serial: "+pinnedSerial, "path: /dev/sda").start()
	_, err := r.Approve(t.Context(), "cp1", "")
	wantError(t, err, "no agent to approve")

	// An approval is of one agent, and does not pass to the next.
	r.bootLive("cp1", blank("A"))
	_, err = r.Approve(t.Context(), "cp1", "")
	must(t, err)
	cp1 := r.bootLive("cp1", blank("A")).install()
	cp1.expectWait(inventory.PhaseWaiting, "pilotlight approve cp1")
	r.wantDiskBoot("cp1")

	_, err = r.Approve(t.Context(), "cp1", "")
	must(t, err)
	cp1.expect(protocol.Init)
}

// serveStranger plays another cluster's API.
func serveStranger(t *testing.T, address string) *httptest.Server {
	listener, err := net.Listen("tcp", address)
	must(t, err)
	stranger := httptest.NewUnstartedServer(nil)
	stranger.Listener = listener
	stranger.StartTLS()
	t.Cleanup(stranger.Close)
	return stranger
}

func TestNoClusterIsStartedBesideAnother(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	cp1 := r.bootLive("cp1", blank(pinnedSerial)).install()

	addAddress(t, "lo", "192.0.2.10/32")
	stranger := serveStranger(t, "192.0.2.10:6443")
	cp1.expectWait(inventory.PhaseWaiting, "something answers at 192.0.2.10:6443")

	w1 := r.bootLive("w1", blank("A")).install()
	w1.report.InCluster = true
	w1.expectWait(inventory.PhaseInstalled, "kubeadm has finished")
	stranger.Close()
	cp1.expectWait(inventory.PhaseWaiting, "w1 says that it is in a cluster")

	leftKeys := filepath.Join(r.opts.DataDir, "keys", "cluster.json")
	must(t, os.WriteFile(leftKeys, nil, 0o600))
	w1.report.InCluster = false
	w1.expectWait(inventory.PhaseInstalled, "waiting for the Kubernetes API")
	cp1.expectWait(inventory.PhaseWaiting, "this database does not know")

	must(t, os.Remove(leftKeys))
	cp1.expect(protocol.Init)
}

func TestWhicheverControlPlaneComesFirstInitialises(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "name: w1", "name: w1\n    roles: control-plane\n    disk: {serial: B}").start()
	second := r.bootLive("w1", blank("B")).install()
	second.expect(protocol.Init)
	r.start().bootLive("cp1", blank(pinnedSerial)).install().expectWait(inventory.PhaseInstalled, "waiting for w1 to start the Kubernetes API")
}

func TestEtcdComesFirstAndGetsNoAuthoritysKey(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "name: w1", "name: w1\n    roles: etcd").start()
	r.bootLive("cp1", blank(pinnedSerial)).install().expectWait(inventory.PhaseInstalled, "waiting for most of the etcd machines")

	etcd := r.bootLive("w1", blank("A")).install()
	etcd.expectWait(inventory.PhaseWaiting, "pilotlight approve w1")
	_, err := r.Approve(t.Context(), "w1", "")
	must(t, err)
	if files := slices.Sorted(maps.Keys(etcd.expect(protocol.Etcd).Etcd.Files)); !slices.Equal(files, []string{"ca.crt", "etcd.yaml", "member.crt", "member.key"}) {
		t.Errorf("got %q", files)
	}
	etcd.report.InEtcd = true
	etcd.expectWait(inventory.PhaseJoining, "etcd is not healthy yet")
	_, err = r.Erase(t.Context(), "w1", nil)
	wantError(t, err, "the cluster cannot do without w1")
}

func TestAControlPlaneIsErasedOnlyIfAnotherAnswers(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "name: w1", "name: w1\n    roles: control-plane", "name: w2", "name: w2\n    roles: etcd\n    address: 192.0.2.22").start()
	addAddress(t, "lo", "192.0.2.21/32") // Refused at once, a probe need not wait for ARP.
	r.bootLive("cp1", blank(pinnedSerial)).install()
	r.bootLive("w1", blank("A")).install()

	// There is no etcd here to build a cluster on, so the store is told of one.
	r.stop()
	db, err := store.Open(filepath.Join(r.opts.DataDir, "inventory.db"), r.opts.Log)
	must(t, err)
	for _, name := range []string{"cp1", "w1"} {
		must(t, db.Amend(name, func(state *lifecycle.State) error {
			state.InCluster, state.Phase = true, inventory.PhaseReady
			return nil
		}))
	}
	endpoint, addr := db.Endpoint()
	must(t, db.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.Endpoint, record.Address = endpoint, addr
		record.Founders, record.BeganAt, record.InitialisedAt = []string{"cp1"}, time.Now(), time.Now()
		return nil
	}))
	must(t, db.Close())

	_, err = r.start().Erase(t.Context(), "cp1", nil)
	wantError(t, err, "no other control plane answers")
}

func TestPreflight(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "name: w1", "name: w1\n    roles: control-plane").start()
	cp1 := r.bootLive("cp1", blank(pinnedSerial)).install()
	cp1.report.Now = time.Now().Add(-time.Hour)
	cp1.expectWait(inventory.PhaseWaiting, "its clock")
	cp1.report.Now, cp1.report.Addresses = time.Time{}, []netip.Addr{netip.MustParseAddr("192.0.2.99")}
	cp1.expectWait(inventory.PhaseWaiting, "none of its interfaces has its address")

	// So it looks to a daemon that has lost its data directory.
	old := used("B")
	old.Flatcar, cp1.report.Addresses = true, nil
	r.bootLive("w1", old).expectWait(inventory.PhaseWaiting, "--erase")
	cp1.expectWait(inventory.PhaseWaiting, "the Flatcar on a disk of w1 may belong to a cluster")
}

func TestBalancersFollowTheControlPlanes(t *testing.T) {
	if !isolated(t) {
		return
	}
	both := []string{"[control-plane]", "[control-plane, load-balancer]", "name: w1", "name: w1\n    roles: load-balancer"}
	r := newRack(t, both...).start()
	balancer := r.bootLive("w1", blank("A")).install()
	balancer.report.Configured = "unknown"
	step := balancer.expect(protocol.Configure)
	if vrrp := step.Configure.VRRP; len(vrrp.Secret) != 8 || fmt.Sprint(vrrp.Peers) != "[192.0.2.11]" || !strings.Contains(step.Configure.HAProxy, "cp1 192.0.2.11:6444") {
		t.Errorf("got %+v", step)
	}
	balancer.report.Configured = step.Digest
	balancer.expectWait(inventory.PhaseReady, "the balancer is configured")

	must(t, r.start().apply("name: w2", "name: w2\n    roles: control-plane\n    address: 192.0.2.12"))
	again := balancer.expect(protocol.Configure).Configure
	if again.VRRP.Secret != step.Configure.VRRP.Secret || !strings.Contains(again.HAProxy, "w2 192.0.2.12:6444") {
		t.Errorf("got %+v", again)
	}

	must(t, r.apply("  values:\n", "  values:\n    publishing: {proxyProtocol: true}\n    components: {ouroboros: {values: {ouroboros: {controller: {domains: [example.com]}, proxy: {target: {namespace: a, serviceName: b}}}}}}\n"))
	published := balancer.expect(protocol.Configure).Configure.HAProxy
	if strings.Contains(again.HAProxy, "send-proxy") || !strings.Contains(published, "send-proxy") ||
		!strings.Contains(published, "cp1 192.0.2.11:30443") || strings.Contains(published, "server w1") {
		t.Errorf("got %s", published)
	}
}
