package agent

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/node"
)

const dialTimeout = 10 * time.Second

// errRefused means that the appliance does not take this agent for its machine's.
var errRefused = errors.New("refused")

var errNotFound = errors.New("404 Not Found")

// client calls the machine API, and trusts no authority but the appliance's.
type client struct {
	base string
	http *http.Client
}

// newClient lets adjust change the TLS settings, given the start of the authority's validity.
func newClient(config protocol.AgentConfig, adjust func(settings *tls.Config, caStart time.Time)) (*client, error) {
	authorities, err := cert.ParseCertsPEM([]byte(config.CA))
	if err != nil {
		return nil, fmt.Errorf("the appliance's CA: %w", err)
	}
	settings := &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: x509.NewCertPool()}
	settings.RootCAs.AddCert(authorities[0])
	if adjust != nil {
		adjust(settings, authorities[0].NotBefore)
	}
	return &client{"https://" + config.Appliance.String(), &http.Client{Transport: &http.Transport{
		DialContext:     dialFrom(config.BootMAC()),
		TLSClientConfig: settings,
		// With fewer, the chunks of several logs would cost a handshake each.
		MaxIdleConnsPerHost: maxJournalctls,
	}}}, nil
}

// newTimelessClient judges certificates as of the day that the appliance's authority
// began, so that neither a wrong clock nor years without power cut a machine off.
func newTimelessClient(config protocol.AgentConfig, own ...tls.Certificate) (*client, error) {
	return newClient(config, func(c *tls.Config, caStart time.Time) {
		c.Time, c.Certificates = func() time.Time { return caStart }, own
	})
}

// dialFrom connects from the address of a NIC, if that works. The live system runs DHCP on every
// NIC, and the route may lead through one whose address the appliance does not know as the machine's.
func dialFrom(nic inventory.MAC) func(ctx context.Context, network, address string) (net.Conn, error) {
	onNIC := func(a node.Address) bool { return a.IP.Is4() && bytes.Equal(a.Interface.HardwareAddr, nic[:]) }
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		own := node.Addresses()
		if i := slices.IndexFunc(own, onNIC); i >= 0 {
			bound := net.Dialer{Timeout: dialTimeout, LocalAddr: &net.TCPAddr{IP: own[i].IP.AsSlice()}}
			if conn, err := bound.DialContext(ctx, network, address); err == nil {
				return conn, nil
			}
		}
		return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	}
}

func (c *client) close() { c.http.CloseIdleConnections() }

// call posts in, or gets if that is nil, and decodes the answer into out.
func (c *client) call(ctx context.Context, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, 2*protocol.MaxWait)
	defer cancel()
	body, err := c.open(ctx, path, in)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(body).Decode(out)
}

func (c *client) open(ctx context.Context, path string, in any) (io.ReadCloser, error) {
	method, encoded := http.MethodGet, new(bytes.Buffer)
	if in != nil {
		method = http.MethodPost
		if err := json.NewEncoder(encoded).Encode(in); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, encoded)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
	switch response.StatusCode {
	case http.StatusForbidden:
		return nil, fmt.Errorf("%w: %s", errRefused, bytes.TrimSpace(reason))
	case http.StatusNotFound:
		return nil, fmt.Errorf("%s: %w: %s", request.URL.Path, errNotFound, bytes.TrimSpace(reason))
	}
	return nil, fmt.Errorf("%s: %s: %s", request.URL.Path, response.Status, bytes.TrimSpace(reason))
}
