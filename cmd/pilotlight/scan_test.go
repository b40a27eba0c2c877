package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/boot/bmc/bmctest"
	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/host"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

const scanPassword = "correct-horse"

// scannedBMC is a Redfish service for a machine with one NIC and one disk.
type scannedBMC struct {
	*httptest.Server
	certificate atomic.Pointer[tls.Certificate]
	logins      atomic.Int32
	// broken makes it answer 503, noNICs hides its port, and noDisks its disk.
	broken, noNICs, noDisks atomic.Bool
}

func (b *scannedBMC) newCertificate() {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, _ := x509.CreateCertificate(rand.Reader, template, template, public, private)
	b.certificate.Store(&tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private})
}

func (b *scannedBMC) pin() string {
	return fmt.Sprintf("%x", sha256.Sum256(b.certificate.Load().Certificate[0]))
}

func startScannedBMC(t testing.TB, n int) *scannedBMC {
	b := new(scannedBMC)
	documents := map[string]string{
		"/redfish/v1/":        `{"Systems": {@: "/redfish/v1/Systems"}}`,
		"/redfish/v1/Systems": `{"Members": [{@: "/redfish/v1/Systems/1"}], "Members@odata.count": 1}`,
		"/redfish/v1/Systems/1": `{"Manufacturer": "HPE", "Model": "DL1", "SerialNumber": "CHASSIS##",
			"EthernetInterfaces": {@: "/nics"}, "Storage": {@: "/storage"}, "SecureBoot": {@: "/secure"}}`,
		"/nics": `{"Members": [{@: "/nic"}]}`, "/nic": `{"MACAddress": "52:54:00:00:00:##"}`,
		"/storage": `{"Members": [{@: "/sata"}]}`, "/sata": `{"Drives": [{@: "/drive"}]}`,
		"/drive":  `{"SerialNumber": "00##1e3", "CapacityBytes": 480000000000, "MediaType": "SSD"}`,
		"/secure": fmt.Sprintf(`{"SecureBootEnable": %v}`, n == 4),
	}
	b.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, hasLogin := r.BasicAuth()
		if hasLogin {
			b.logins.Add(1)
		}
		switch {
		case b.broken.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path != "/redfish/v1/" && password != scanPassword:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/nics" && b.noNICs.Load(), r.URL.Path == "/storage" && b.noDisks.Load():
			fmt.Fprint(w, "{}")
		default:
			fmt.Fprint(w, strings.NewReplacer("@:", `"@odata.id":`, "##", fmt.Sprintf("%02d", n)).Replace(documents[r.URL.Path]))
		}
	}))
	b.newCertificate()
	b.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{Certificates: []tls.Certificate{*b.certificate.Load()}}, nil
	}}
	b.Config.ErrorLog = log.New(io.Discard, "", 0)
	b.StartTLS()
	t.Cleanup(b.Close)
	return b
}

// scanRack is a working directory with init's rack.yaml, and some BMCs.
type scanRack struct {
	testing.TB
	bmcs      []*scannedBMC
	addresses []string
	stdin     io.Reader
}

func startScanRack(t testing.TB, machines int) *scanRack {
	t.Chdir(t.TempDir())
	t.Setenv("BMC_PASSWORD", scanPassword)
	r := &scanRack{TB: t, stdin: strings.NewReader("")}
	r.writeStarter("rack.yaml")
	for n := range machines {
		r.bmcs = append(r.bmcs, startScannedBMC(t, n+1))
		r.addresses = append(r.addresses, r.bmcs[n].URL)
	}
	return r
}

func (r *scanRack) writeStarter(path string) {
	network := host.Network{Interface: "eth1", Address: netip.MustParsePrefix("203.0.113.1/24"), Gateway: netip.MustParseAddr("203.0.113.12")}
	text, err := starter{Name: "rack", DHCP: inventory.DHCPServer, Host: network, Free: network.FreeAddresses()}.render()
	if err != nil {
		r.Fatal(err)
	}
	r.write(path, text)
}

func (r *scanRack) write(name string, text []byte) {
	if err := os.WriteFile(name, text, 0o600); err != nil {
		r.Fatal(err)
	}
}

// scan wants an exit code, and output that matches each pattern.
func (r *scanRack) scan(flags string, exitCode int, patterns ...string) {
	r.Helper()
	var out bytes.Buffer
	args := append(strings.Fields("scan --username root --password-env BMC_PASSWORD --timeout 20s "+flags), r.addresses...)
	if got := run(r.Context(), args, r.stdin, &out, &out); got != exitCode || strings.Contains(out.String(), scanPassword) {
		r.Fatalf("%s: exit code %d, with:\n%s", flags, got, &out)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(out.Bytes()) {
			r.Errorf("%s: want %s in:\n%s", flags, pattern, &out)
		}
	}
}

func (r *scanRack) read() *inventory.RackFile {
	r.Helper()
	file, err := rackfile.Read("rack.yaml")
	if err != nil {
		r.Fatal(err)
	}
	return file
}

func (r *scanRack) wantLogins(want ...int32) {
	r.Helper()
	for i, b := range r.bmcs {
		if got := b.logins.Swap(0); got != want[i] {
			r.Errorf("BMC %d got the password %d times, want %d", i+1, got, want[i])
		}
	}
}

func TestScanMakesAClusterOfInitsFile(t *testing.T) {
	r := startScanRack(t, 5)
	r.bmcs[1].broken.Store(true)
	r.scan("--into rack.yaml --yes", 1, r.bmcs[0].pin(), "node01, node03, node04: control plane\n", "node04: Secure Boot is on",
		"Added a kubernetes section", r.bmcs[1].URL+": it answered Service Unavailable", `1 BMC\(s\) failed, and 4 were read`)
	r.bmcs[1].broken.Store(false)
	r.scan("--into rack.yaml --yes", 0, `Added 1 machine\(s\): node02`)
	r.scan("--into rack.yaml", 0, "its pin", "rack.yaml is unchanged")

	file := r.read()
	got := fmt.Sprintln(file.Rack.Kubernetes.Endpoint)
	for _, m := range file.Rack.Machines {
		got += fmt.Sprintln(m.Name, m.Roles, m.Address, m.MACs, m.Serial, m.Disk.Serial)
		if b := r.bmcs[m.MACs[0][5]-1]; m.BMC.Address != b.URL || m.BMC.Fingerprint != b.pin() || file.BMCPassword(*m.BMC) != scanPassword {
			t.Errorf("%s has %+v", m.Name, m.BMC)
		}
	}
	if want := `203.0.113.16
node01 [control-plane] 203.0.113.11 [52:54:00:00:00:01] CHASSIS01 00011e3
node03 [control-plane] 203.0.113.13 [52:54:00:00:00:03] CHASSIS03 00031e3
node04 [control-plane] 203.0.113.14 [52:54:00:00:00:04] CHASSIS04 00041e3
node05 [worker] 203.0.113.15 [52:54:00:00:00:05] CHASSIS05 00051e3
node02 [worker] 203.0.113.17 [52:54:00:00:00:02] CHASSIS02 00021e3
`; got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestScanPrintsALineForEachMachine(t *testing.T) {
	r := startScanRack(t, 2)
	r.bmcs[1].noNICs.Store(true)
	r.scan("--yes --name r1-{n+10:03} --address 203.0.113.{n+20} --group r1", 0,
		`\ngroups:\n  r1: \{bmc: \{username: root, passwordEnv: BMC_PASSWORD\}\}\n`,
		`\n  - \{name: r1-011, roles: \[control-plane\], address: 203.0.113.21, macs: .*groups: \[r1\], bmc: .*\} # DL1, 480GB ssd\n`,
		`\n  - \{name: r1-012, address: 203.0.113.22, serial: CHASSIS02`, "r1-012: the BMC shows no MACs")
}

func TestScanRefusesWhatWouldNotWork(t *testing.T) {
	r := startScanRack(t, 2)
	r.scan("--into rack.yaml --yes --address 203.0.113.{n+10} --endpoint 203.0.113.9", 1, "--address gives it 203.0.113.12, which is in use")
	if rack := r.read().Rack; len(rack.Machines) != 1 || rack.Kubernetes.Endpoint.String() != "203.0.113.9" {
		t.Errorf("got %+v", rack)
	}
	r.scan("--into rack.yaml --username other", 1, "has another user name")
	r.addresses = []string{startScannedBMC(t, 1).URL}
	r.scan("--into rack.yaml --yes --overwrite", 1, "the serial of node01, whose BMC is listed as")
	r.addresses = append(r.addresses, r.bmcs[0].URL)
	r.scan("--yes", 1, "it reports the same machine as")

	text, _ := os.ReadFile("rack.yaml")
	r.write("rack.yaml", bytes.Replace(text, []byte("\n  dhcp: server"), []byte("\n  dhcp: proxy"), 1))
	r.scan("--into rack.yaml --control-planes 3", 1, "give the first with --address")
}

func TestScanByIPMILeavesTheMACsToDiscovery(t *testing.T) {
	address, dir := "ipmi://"+bmctest.Start(t).Address, t.TempDir()
	r := &scanRack{TB: t, addresses: []string{address}, stdin: strings.NewReader("")}
	r.writeStarter(dir + "/rack.yaml")
	r.write(dir+"/password", []byte(bmctest.Password+"\n"))
	flags := fmt.Sprintf("--into %s/rack.yaml --password-env= --password-file %[1]s/password --username %s", dir, bmctest.Username)
	r.scan(flags, 1, "a hash of the password", "no password was sent")
	r.scan(flags+" --yes", 0, "node001: the BMC shows no MACs", "pilotlight approve")
	if file, err := rackfile.Read(dir + "/rack.yaml"); err != nil || file.Rack.Machines[0].BMC.Address != address {
		t.Errorf("got %+v and %v", file, err)
	}
}

func TestScanWritesPathsAsTheRackFileReadsThem(t *testing.T) {
	r := startScanRack(t, 1)
	r.write("password", []byte(scanPassword))
	path := t.TempDir() + "/rack.yaml"
	r.writeStarter(path)
	r.scan("--yes --password-env= --password-file password --into "+path, 0)
	if file, err := rackfile.Read(path); err != nil || file.BMCPassword(*file.Rack.Machines[0].BMC) != scanPassword {
		t.Errorf("got %+v and %v", file, err)
	}
}

// readerFunc lets a test act while the operator is being asked.
type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestScanGuardsThePassword(t *testing.T) {
	r := startScanRack(t, 2)
	r.scan("--into rack.yaml", 1, r.bmcs[0].pin(), r.bmcs[1].pin(), "no password was sent")
	r.wantLogins(0, 0)

	t.Setenv("BMC_PASSWORD", "wrong")
	r.addresses = append(r.addresses, r.addresses[0], r.addresses[0]+"/redfish/v1/Systems/1")
	r.scan("--yes", 1, "refuses the user name or the password")
	r.wantLogins(1, 1)
	r.addresses = r.addresses[:2]
	t.Setenv("BMC_PASSWORD", scanPassword)

	const whole = 8 // requests
	r.stdin = readerFunc(func(p []byte) (int, error) {
		r.bmcs[1].newCertificate()
		return copy(p, "y\n"), io.EOF
	})
	r.scan("--into rack.yaml", 1, r.bmcs[1].URL+": its certificate is not the pinned one")
	r.wantLogins(whole, 0)

	pinned := r.bmcs[0].pin()
	r.bmcs[0].newCertificate()
	r.scan("--into rack.yaml --yes --overwrite", 1, r.bmcs[0].URL+": its certificate is not the pinned one")
	r.wantLogins(0, whole)
	if got := r.read().Rack.Machines[0].BMC.Fingerprint; got != pinned {
		t.Errorf("the pin became %s", got)
	}
}

func TestScanWithACA(t *testing.T) {
	r := startScanRack(t, 1)
	r.writeCA()
	r.scan("--into rack.yaml --ca-file ca.pem", 0, "a CA", "control plane and worker")
	if b := r.read().Rack.Machines[0].BMC; b.CA == "" || b.Fingerprint != "" {
		t.Errorf("got %+v", b)
	}
	r.bmcs[0].newCertificate()
	r.bmcs[0].logins.Store(0)
	r.scan("--into rack.yaml --yes", 1, "does not verify its certificate")
	r.wantLogins(0)
}

// add appends to the rack file.
func (r *scanRack) add(text string) {
	old, _ := os.ReadFile("rack.yaml")
	r.write("rack.yaml", append(old, text...))
}

func (r *scanRack) writeCA() {
	r.write("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.bmcs[0].certificate.Load().Certificate[0]}))
}

func TestScanSendsNoPasswordPastANamedCA(t *testing.T) {
	for name, c := range map[string]struct{ file, flags string }{
		"flag":  {"", "--ca-file ca.pem"},
		"group": {"groups: {scanned: {bmc: {username: root, passwordEnv: BMC_PASSWORD, caFile: ca.pem}}}\n", ""},
		"joining": {`groups: {scanned: {bmc: {username: root, passwordEnv: BMC_PASSWORD, caFile: ca.pem}}}
machines:
- {name: a, macs: "52:54:00:00:00:01", bmc: {address: "URL1"}}
`, ""},
		"listed": {`machines:
- {name: a, macs: "52:54:00:00:00:01", bmc: {address: "URL1", username: root, passwordEnv: BMC_PASSWORD}}
- {name: b, macs: "52:54:00:00:00:02", bmc: {address: "URL2", username: root, passwordEnv: BMC_PASSWORD}}
`, "--ca-file ca.pem"},
	} {
		t.Run(name, func(t *testing.T) {
			r := startScanRack(t, 2)
			r.writeCA()
			r.add(strings.NewReplacer("URL1", r.addresses[0], "URL2", r.addresses[1]).Replace(c.file))
			r.scan("--into rack.yaml --yes "+c.flags, 1, r.addresses[1]+": .*does not verify its certificate")
			r.wantLogins(8, 0)
			if b := r.read().Rack.Machines[0].BMC; b.CA == "" || b.Fingerprint != "" {
				t.Errorf("got %+v", b)
			}
		})
	}
}

func TestScanReplacesADiskWhole(t *testing.T) {
	for name, file := range map[string]string{
		"own":       "machines:\n- {name: a, macs: '52:54:00:00:00:01', disk: {path: /dev/sdb}}\n",
		"block":     "machines:\n- name: a\n  disk:\n    serial: 00011e3x\n    kind: hdd\n  macs: '52:54:00:00:00:01'\n",
		"inherited": "disk: {kind: nvme}\nmachines:\n- {name: a, macs: '52:54:00:00:00:01'}\n",
	} {
		t.Run(name, func(t *testing.T) {
			r := startScanRack(t, 1)
			r.add(file)
			before := r.read().Rack.Machines[0].Disk
			r.scan("--into rack.yaml --yes --disk ssd", 0, `a: disk: the file has \{.*\}, and the source \{serial: 00011e3\}`)
			r.scan("--into rack.yaml --overwrite", 0, "is unchanged")
			if got := r.read().Rack.Machines[0].Disk; got != before {
				t.Errorf("got %+v", got)
			}
			r.scan("--into rack.yaml --disk ssd --overwrite", 0, "a: disk: changed")
			r.scan("--into rack.yaml --disk ssd", 0, "in the file already")
			if got := r.read().Rack.Machines[0].Disk; got != (inventory.DiskSelector{Serial: "00011e3"}) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestScanLetsNoOtherDiskStandInForAnOpenChoice(t *testing.T) {
	r := startScanRack(t, 1)
	r.bmcs[0].noDisks.Store(true)
	r.add("disk: {kind: nvme}\n")
	r.scan("--into rack.yaml --yes --disk smallest", 1, "would keep the disk that rack.yaml gives it")
}

func TestScanJoinsOnlyAGroupWithItsLogin(t *testing.T) {
	for file, refusal := range map[string]string{
		"groups: {g: {bmc: {username: root, passwordEnv: OTHER}}}":                                     "another password.*--group",
		"groups: {g: {bmc: {username: root, passwordEnv: NOT_SET}}}":                                   "another password.*--group",
		"groups: {g: {bmc: {username: root}}}":                                                         "another password.*--group",
		"groups: {g: {disk: {kind: ssd}}}":                                                             "has no login.*--group",
		"groups: {g: }":                                                                                "has no login.*--group",
		"groups: {g: {bmc: {username: root, password: " + scanPassword + "}}}":                         "",
		"bmc: {username: root, passwordEnv: BMC_PASSWORD}\ngroups: {g: {arch: amd64}}":                 "",
		"bmc: {passwordEnv: BMC_PASSWORD}\ngroups: {g: {bmc: {username: root}}}":                       "",
		"bmc: {passwordEnv: BMC_PASSWORD}\ngroups: {g: {bmc: {username: root, passwordEnv: NOT_SET}}}": "another password",
	} {
		t.Run("", func(t *testing.T) {
			r := startScanRack(t, 1)
			t.Setenv("OTHER", "another")
			r.add(file + "\n")
			if refusal != "" {
				r.scan("--into rack.yaml --yes --group g", 1, refusal)
				r.wantLogins(0)
				return
			}
			r.scan("--into rack.yaml --yes --group g", 0)
			r.wantPassword()
		})
	}
}

func (r *scanRack) wantPassword() {
	r.Helper()
	if file := r.read(); file.BMCPassword(*file.Rack.Machines[0].BMC) != scanPassword {
		r.Errorf("%+v lacks the password", file.Rack.Machines[0].BMC)
	}
}

func TestScanGivesAListedMachineTheLogin(t *testing.T) {
	for _, bmc := range []string{"", ", bmc: {address: 'URL'}"} {
		t.Run("", func(t *testing.T) {
			r := startScanRack(t, 1)
			r.add("groups: {gpu: {disk: {kind: ssd}}}\nmachines:\n- {name: a, macs: '52:54:00:00:00:01', groups: gpu" +
				strings.Replace(bmc, "URL", r.addresses[0], 1) + "}\n")
			r.scan("--into rack.yaml --yes", 0, "filled in .*groups")
			r.wantPassword()
			r.scan("--into rack.yaml", 0, "in the file already")
		})
	}
}

// BenchmarkScan reports how many timeouts 40 BMCs take, of which five never answer.
func BenchmarkScan(b *testing.B) {
	const timeout = 10 * time.Second
	r := startScanRack(b, 35)
	for range 5 {
		dead, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			b.Fatal(err)
		}
		defer dead.Close()
		r.addresses = append(r.addresses, dead.Addr().String())
	}
	for b.Loop() {
		r.scan("--yes --timeout "+timeout.String(), 1, `5 BMC\(s\) failed, and 35 were read`)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(timeout), "timeouts/op")
}
