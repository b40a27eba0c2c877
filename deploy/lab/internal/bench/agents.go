package bench

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
)

const machinePort = 8443

// An agent speaks the machine API for a live system, as far as the end of its install.
type agent struct {
	name   string
	url    string
	client *http.Client
	report report
}

type report struct {
	Live          bool     `json:"live"`
	WritesExtents bool     `json:"writesExtents"`
	Shown         string   `json:"shown,omitempty"`
	Staged        []string `json:"staged"`
	Result        *result  `json:"result"`
	Hardware      struct {
		Disks []disk `json:"disks"`
	} `json:"hardware"`
}

type result struct {
	Step string `json:"step"`
}

type disk struct {
	Path      string `json:"path"`
	Serial    string `json:"serial"`
	SizeBytes int64  `json:"sizeBytes"`
	Blank     bool   `json:"blank"`
}

type step struct {
	Kind, Status string
	Fetch        []struct{ SHA256 string }
}

// enrol trades a ticket for a certificate. A machine whose disk is not blank then waits for good.
func (l *link) enrol(ctx context.Context, i int, ticket string, roots *x509.CertPool, blank bool) (*agent, error) {
	settings := &tls.Config{RootCAs: roots}
	transport := &http.Transport{TLSClientConfig: settings, DialContext: l.dialFrom(l.routed(i))}
	context.AfterFunc(ctx, transport.CloseIdleConnections)
	a := &agent{name: machineName(i), url: "https://" + l.port(machinePort).String() + "/machine/v1/", client: &http.Client{Transport: transport}}
	a.report = report{Live: true, WritesExtents: true}
	a.report.Hardware.Disks = []disk{{"/dev/sda", a.name, 1 << 40, blank}}

	_, key, _ := ed25519.GenerateKey(rand.Reader)
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		return nil, err
	}
	var enrolled struct{ Certificate []byte }
	err = a.post(ctx, "enrol", struct {
		Machine string `json:"machine"`
		Ticket  string `json:"ticket"`
		CSR     []byte `json:"csr"`
	}{a.name, ticket, csr}, &enrolled)
	transport.CloseIdleConnections()
	settings.Certificates = []tls.Certificate{{Certificate: [][]byte{enrolled.Certificate}, PrivateKey: key}}
	return a, err
}

func (l *link) dialFrom(source netip.Addr) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = l.inside(func() error {
			conn, err = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: source.AsSlice()}}).DialContext(ctx, network, address)
			return err
		})
		return conn, err
	}
}

func (a *agent) post(ctx context.Context, path string, in, out any) error {
	body, _ := json.Marshal(in)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, a.url+path, bytes.NewReader(body))
	answer, err := answerTo(a.client, request)
	if err != nil {
		return fmt.Errorf("%s: %w", a.name, err)
	}
	return json.Unmarshal(answer, out)
}

func answerTo(client *http.Client, request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", request.URL.Path, response.Status, body)
	}
	return body, err
}

// expect reports once, and must be given a step of that kind.
func (a *agent) expect(ctx context.Context, kind string) (next step, err error) {
	if err := a.post(ctx, "next", a.report, &next); err != nil {
		return next, err
	}
	if next.Kind != kind {
		return next, fmt.Errorf("%s got the step %q (%s), and not %q", a.name, next.Kind, next.Status, kind)
	}
	return next, nil
}

// inspect has the agent learn the status that it will wait in.
func (a *agent) inspect(ctx context.Context) error {
	a.report.Shown = "unknown"
	next, err := a.expect(ctx, "idle")
	a.report.Shown = next.Status
	return err
}

// install says of each step that it has succeeded.
func (a *agent) install(ctx context.Context) error {
	for _, kind := range []string{"fetch", "install", "reboot"} {
		next, err := a.expect(ctx, kind)
		if err != nil {
			return err
		}
		for _, asset := range next.Fetch {
			a.report.Staged = append(a.report.Staged, asset.SHA256)
		}
		a.report.Result = &result{kind}
	}
	return nil
}
