package reconcile

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/platform/kube"
	"github.com/pilotlight/pilotlight/server/fetch"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/push"
	"github.com/pilotlight/pilotlight/server/snapshots"
	"github.com/pilotlight/pilotlight/server/upkeep"
)

// hangLimit only turns a hang into a failure.
const hangLimit = 90 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(hangLimit)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// isolated runs the calling test again in a network namespace that has the rack's addresses, and returns true only there.
func isolated(t *testing.T, programs ...string) bool {
	const marker = "PILOTLIGHT_TEST_ISOLATED"
	if os.Getenv(marker) != "" {
		if links, _ := net.Interfaces(); slices.ContainsFunc(links, func(l net.Interface) bool { return l.Flags&net.FlagUp != 0 }) {
			t.Fatal("this is not a new network namespace")
		}
		loopback, err := netlink.LinkByName("lo")
		must(t, err)
		addr, err := netlink.ParseAddr("192.0.2.1/24") // On loopback, every address of the prefix is local.
		must(t, errors.Join(err, netlink.LinkSetUp(loopback), netlink.AddrAdd(loopback, addr)))
		return true
	}
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
			t.Skipf("%s is not on PATH; `make test` supplies it", program)
		}
	}
	t.Parallel()
	child := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), marker+"=1")
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		Pdeathsig:   syscall.SIGKILL,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	switch output, err := child.CombinedOutput(); {
	case child.ProcessState == nil && os.Getenv("CI") == "":
		t.Skipf("needs user namespaces: %v", err)
	case err != nil:
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

const testRack = `
apiVersion: pilotlight/v1
kind: Rack
name: demo
network:
  dhcp: server
  subnets: [{cidr: 192.0.2.0/24, gateway: 192.0.2.254, dns: [192.0.2.253], pool: 192.0.2.100-192.0.2.199}]
os: {channel: stable, version: 4593.2.5}
kubernetes: {version: 1.34.3, endpoint: 192.0.2.10}
machines:
  - {name: cp1, macs: ["52:54:00:00:00:01"], roles: [control-plane], address: 192.0.2.11}
  - {name: cp2, macs: ["52:54:00:00:00:02"], roles: [control-plane], address: 192.0.2.12}
  - {name: w1, macs: ["52:54:00:00:00:03"], address: 192.0.2.21}
`

// fixture is a loop that does not run, so that a test makes each pass. Its store has a
// cluster, whose machines are ready and have agents of another build.
type fixture struct {
	*Planner
	conn *kube.Connection
	// powerOff is what every BMC does.
	powerOff func() error
	t        *testing.T
	dir      string
	logged   bytes.Buffer
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, dir: t.TempDir()}
	quiet := slog.New(slog.DiscardHandler)
	db, err := store.Open(filepath.Join(f.dir, "inventory.db"), quiet)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	assets, err := mirror.Open(mirror.Options{
		Dir: filepath.Join(f.dir, "assets"), Executable: "/proc/self/exe", Offline: true, Charts: helm.ChartReader(), Log: quiet,
	})
	must(t, err)
	f.conn = &kube.Connection{Store: db}
	open := func() (*fleet.Cluster, error) {
		cluster, err := f.conn.Open()
		return &fleet.Cluster{Keys: cluster, Kubernetes: cluster, Etcd: cluster.Etcd()}, err
	}
	machines := fleet.New(db, assets, open, "v2", slog.New(slog.NewTextHandler(&f.logged, nil)))
	pusher := &push.Pusher{Fetcher: &fetch.Fetcher{Fleet: machines, Mirror: assets, Cluster: f.conn}}
	files := snapshots.Store{Dir: filepath.Join(f.dir, "snapshots")}
	f.Planner = &Planner{Loop: NewLoop(machines, upkeep.New(machines, pusher, f, files), pusher)}
	f.apply()

	rack := db.Rack()
	for _, m := range rack.Machines {
		f.amend(m.Name, func(state *lifecycle.State) {
			state.Phase, state.AgentKey, state.InCluster = inventory.PhaseReady, "key", true
			state.InstalledAt, state.DiskBootAt = time.Now(), time.Now()
			state.Installation = plan.InstallationOf(rack, m, inventory.Disk{Path: "/dev/sda"}, m.Address, m.MACs[0], f.Store.Snippets)
			state.Running = inventory.Running{OS: rack.OS.Version, Agent: "old"}
		})
	}
	endpoint, addr := db.Endpoint()
	must(t, db.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.Endpoint, record.Address, record.Founders = endpoint, addr, []string{"cp1"}
		record.BeganAt, record.InitialisedAt = time.Now(), time.Now()
		return nil
	}))
	return f
}

func (f *fixture) PowerOff(inventory.Machine) error { return f.powerOff() }

func (f *fixture) Netboot(inventory.Machine) error { return nil }

// call has the machine's agent wait for a step.
func (f *fixture) call(name string) { f.Agents.Arrive(&fleet.Call{Name: name, Key: "key"}) }

// fixedStatus is a platform that a test describes.
type fixedStatus struct {
	fleet.Platform
	status inventory.PlatformStatus
}

func (p fixedStatus) Status(*inventory.Rack) inventory.PlatformStatus { return p.status }

func (f *fixture) write(name string, content []byte) string {
	path := filepath.Join(f.dir, name)
	must(f.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)))
	return path
}

func (f *fixture) apply(oldNew ...string) {
	f.t.Helper()
	file, err := rackfile.Read(f.write("rack.yaml", []byte(strings.NewReplacer(oldNew...).Replace(testRack))))
	must(f.t, err)
	_, err = f.Store.Apply(file)
	must(f.t, err)
}

func (f *fixture) amend(name string, change func(*lifecycle.State)) {
	must(f.t, f.Store.Amend(name, func(state *lifecycle.State) error {
		change(state)
		return nil
	}))
}

func (f *fixture) machine(name string) inventory.Machine {
	m, _ := f.Store.Machine(name)
	return m
}

// run starts a program, and kills it when the test ends.
func (f *fixture) run(program string, args ...string) {
	output := new(bytes.Buffer)
	cmd := exec.CommandContext(f.t.Context(), program, args...)
	cmd.Stderr, cmd.SysProcAttr = output, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(f.t, cmd.Start())
	f.t.Cleanup(func() {
		_ = cmd.Wait()
		if f.t.Failed() {
			f.t.Logf("%s ended with:\n%s", program, output.Bytes()[max(output.Len()-1500, 0):])
		}
	})
}

// startEtcd runs a machine's member, and returns a client of it once it answers. existing is the member that runs already, if any.
func (f *fixture) startEtcd(name, existing string) *clientv3.Client {
	cluster, err := f.conn.Open()
	must(f.t, err)
	m := f.machine(name)
	step, err := cluster.EtcdStep(f.Store.Rack(), m, "3.6.5", nil, true)
	must(f.t, err)
	file := func(base string) string { return f.write(name+"/"+base, step.Files[base]) }
	url, peer := "https://"+m.Address.String()+":2379", "https://"+m.Address.String()+":2380"
	args := []string{
		"--name=" + name, "--data-dir=" + filepath.Join(f.dir, name, "data"), "--unsafe-no-fsync",
		"--listen-client-urls=" + url, "--advertise-client-urls=" + url, "--listen-peer-urls=" + peer,
		"--initial-advertise-peer-urls=" + peer,
		"--cert-file=" + file("member.crt"), "--key-file=" + file("member.key"),
		"--peer-cert-file=" + file("member.crt"), "--peer-key-file=" + file("member.key"),
		"--peer-trusted-ca-file=" + file("ca.crt"), "--peer-skip-client-san-verification",
	}
	if existing != "" {
		args = append(args, "--initial-cluster-state=existing",
			fmt.Sprintf("--initial-cluster=%s=%s,%s=https://%s:2380", name, peer, existing, f.machine(existing).Address))
	}
	f.run("etcd", args...)

	roots, err := cert.NewPoolFromBytes(step.Files["ca.crt"])
	must(f.t, err)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{url}, TLS: &tls.Config{RootCAs: roots}, Logger: zap.NewNop()})
	must(f.t, err)
	f.t.Cleanup(func() { client.Close() })
	eventually(f.t, func() error {
		ctx, cancel := context.WithTimeout(f.t.Context(), time.Second)
		defer cancel()
		status, err := client.Status(ctx, url)
		if err == nil && status.Leader == 0 {
			return errors.New("there is no leader")
		}
		return err
	})
	return client
}

// startAPI runs etcd on cp1 and an API server at the endpoint, and returns a superuser's client. The loop has no rights yet.
func (f *fixture) startAPI() *kubernetes.Clientset {
	f.startEtcd("cp1", "")
	cluster, err := f.conn.Open()
	must(f.t, err)
	step, err := cluster.InitStep(f.Store.Rack(), f.machine("cp1"), f.machine("cp1").Address, "3.6.5", lifecycle.Founding{})
	must(f.t, err)
	file := func(name string) string { return f.write(name, step.Files[name]) }
	certificate, key := servingCertificate(f.t, step.Files["pki/ca.crt"], step.Files["pki/ca.key"])
	f.run("kube-apiserver", "--bind-address=192.0.2.10", "--advertise-address=192.0.2.10", "--endpoint-reconciler-type=none",
		"--etcd-servers=https://192.0.2.11:2379", "--etcd-cafile="+filepath.Join(f.dir, "cp1/ca.crt"),
		"--etcd-certfile="+filepath.Join(f.dir, "cp1/member.crt"), "--etcd-keyfile="+filepath.Join(f.dir, "cp1/member.key"),
		"--tls-cert-file="+f.write("api.crt", certificate), "--tls-private-key-file="+f.write("api.key", key),
		"--client-ca-file="+file("pki/ca.crt"), "--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/16",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+file("pki/sa.pub"), "--service-account-signing-key-file="+file("pki/sa.key"))
	root := f.clientFor("root")
	eventually(f.t, func() error { return root.RESTClient().Get().AbsPath("/readyz").Do(f.t.Context()).Error() })
	return root
}

// clientFor returns a client that may do anything, under that name.
func (f *fixture) clientFor(user string) *kubernetes.Clientset {
	cluster, err := f.conn.Open()
	must(f.t, err)
	kubeconfig, err := cluster.Kubeconfig("demo", user, []string{"system:masters"}, time.Hour)
	must(f.t, err)
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	must(f.t, err)
	return kubernetes.NewForConfigOrDie(config)
}

func servingCertificate(t *testing.T, caPEM, caKeyPEM []byte) (certificate, key []byte) {
	ca, err := tls.X509KeyPair(caPEM, caKeyPEM)
	must(t, err)
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(192, 0, 2, 10)}, DNSNames: []string{"kubernetes"},
		NotBefore: ca.Leaf.NotBefore, NotAfter: ca.Leaf.NotAfter,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, ca.Leaf.PublicKey, ca.PrivateKey)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der}), caKeyPEM
}
