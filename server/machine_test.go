package server

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/vincent-petithory/dataurl"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// testMachine speaks for a machine from its iPXE script onwards, one message at a time.
type testMachine struct {
	rack   *testRack
	config protocol.AgentConfig
	key    tls.Certificate
	report protocol.Report
	// dial, if set, makes its connections. Otherwise it enrols from its address in the rack file.
	dial dialFunc
}

var macs = map[string]string{"cp1": "52-54-00-00-00-01", "w1": "52-54-00-00-00-02"}

func (r *testRack) script(name string) string {
	_, script := get(r.t, "http://192.0.2.1:8080/ipxe/"+macs[name])
	return script
}

var ignitionURL = regexp.MustCompile(`ignition\.config\.url=(\S+)`)

// bootLive follows the script to the Ignition config, and enrols.
func (r *testRack) bootLive(name string, disks ...inventory.Disk) *testMachine {
	r.t.Helper()
	m := r.follow(r.script(name), disks...)
	must(r.t, m.enrol())
	return m
}

// follow boots a script as far as the start of the agent.
func (r *testRack) follow(script string, disks ...inventory.Disk) *testMachine {
	r.t.Helper()
	url := ignitionURL.FindStringSubmatch(script)
	if url == nil {
		r.t.Fatalf("it is not told to boot live:\n%s", script)
	}
	_, text := get(r.t, url[1])
	config, _, err := v3_4.Parse([]byte(text))
	must(r.t, err)

	m := &testMachine{rack: r, report: protocol.Report{Live: true, WritesExtents: true, Hardware: &inventory.Hardware{Disks: disks}}}
	for _, file := range config.Storage.Files {
		if file.Path == inventory.AgentConfigPath {
			inline, err := dataurl.DecodeString(*file.Contents.Source)
			must(r.t, err)
			must(r.t, json.Unmarshal(inline.Data, &m.config))
		}
	}
	return m
}

// enrol makes a new key, and offers the ticket for it.
func (m *testMachine) enrol() error {
	_, key, _ := ed25519.GenerateKey(rand.Reader)
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	must(m.rack.t, err)
	var enrolled protocol.Enrolled
	request := protocol.EnrolRequest{Machine: m.config.Machine, Ticket: m.config.Ticket, CSR: csr}
	caller := *m
	if listed, _ := m.rack.Machine(m.rack.t.Context(), m.config.Machine); m.dial == nil && listed.Address.IsValid() {
		defer borrowAddress(m.rack.t, listed.Address)()
		caller.dial = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: listed.Address.AsSlice()}}).DialContext
	}
	if err := caller.post(m.rack.t.Context(), protocol.EnrolPath, request, &enrolled); err != nil {
		return err
	}
	m.key = tls.Certificate{Certificate: [][]byte{enrolled.Certificate}, PrivateKey: key}
	return nil
}

func (m *testMachine) transport() *http.Transport {
	settings := &tls.Config{RootCAs: x509.NewCertPool()}
	settings.RootCAs.AppendCertsFromPEM([]byte(m.config.CA))
	if m.key.PrivateKey != nil {
		settings.Certificates = []tls.Certificate{m.key}
	}
	return &http.Transport{TLSClientConfig: settings, DialContext: m.dial, DisableKeepAlives: true}
}

var errNoAnswer = errors.New("no answer")

func (m *testMachine) post(ctx context.Context, path string, in, out any) error {
	body, _ := json.Marshal(in)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+m.config.Appliance.String()+path, bytes.NewReader(body))
	response, err := m.transport().RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	defer response.Body.Close()
	if body, _ = io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, body)
	}
	return json.Unmarshal(body, out)
}

func (m *testMachine) next(ctx context.Context) (step protocol.Step, err error) {
	err = m.post(ctx, protocol.NextPath, m.report, &step)
	return step, err
}

// expect reports, and takes a step that must be of the given kind.
func (m *testMachine) expect(kind protocol.StepKind) protocol.Step {
	t := m.rack.t
	t.Helper()
	step, err := m.next(t.Context())
	if err != nil || step.Kind != kind {
		t.Fatalf("%s got the step %q and %v, not %q; it is %+v", m.config.Machine, step.Kind, err, kind, m.rack.status(m.config.Machine))
	}
	m.report.Result = &protocol.Result{Step: kind}
	for _, asset := range step.Fetch {
		m.report.Staged = append(m.report.Staged, asset.SHA256)
	}
	return step
}

// expectWait reports, and must get no step while the machine comes to a phase and message.
func (m *testMachine) expectWait(phase inventory.Phase, message string) {
	t := m.rack.t
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	given := make(chan protocol.StepKind)
	go func() {
		step, err := m.next(ctx)
		// As a real agent does, it calls again if it gets no answer.
		for ; errors.Is(err, errNoAnswer) && ctx.Err() == nil; step, err = m.next(ctx) {
			t.Log(err)
			time.Sleep(50 * time.Millisecond)
		}
		if err != nil && ctx.Err() == nil {
			t.Log(err)
		}
		given <- step.Kind
	}()
	m.rack.await(m.config.Machine, phase, message)
	cancel()
	if kind := <-given; kind != "" && kind != protocol.Idle {
		t.Fatalf("%s was given the step %q", m.config.Machine, kind)
	}
	m.report.Result = nil
}

// install takes a live machine to its first boot from disk.
func (m *testMachine) install() *testMachine {
	m.rack.t.Helper()
	m.expect(protocol.Fetch)
	m.expect(protocol.Install)
	m.expect(protocol.Reboot)
	m.report = protocol.Report{}
	return m
}

func (r *testRack) wantDiskBoot(name string) {
	r.t.Helper()
	if script := r.script(name); !strings.Contains(script, "sanboot") || strings.Contains(script, "kernel") {
		r.t.Errorf("%s is not sent to its disk:\n%s", name, script)
	}
}

func blank(serial string) inventory.Disk {
	return inventory.Disk{Path: "/dev/sda", Serial: serial, SizeBytes: 1e11, Blank: true}
}

func used(serial string) inventory.Disk {
	return inventory.Disk{Path: "/dev/sda", Serial: serial, SizeBytes: 1e11, Contents: "data (xfs)"}
}
