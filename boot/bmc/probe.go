package bmc

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// Reasons for which an address is no BMC's.
var (
	ErrSilent     = errors.New("nothing answers there")
	ErrNotRedfish = errors.New("it serves no Redfish Systems; for a BMC that has only IPMI, use ipmi://")
)

// IsLoginRefused reports whether another attempt with the same password would count towards a lockout.
func IsLoginRefused(err error) bool { return errors.Is(err, errLogin) }

// Certificate is what a BMC has shown. With IPMI it is empty.
type Certificate struct {
	Fingerprint, Subject string
	// Verified is true if the pin or a CA vouches for it.
	Verified bool
}

// Probe finds out whether a BMC is at the address, and sends no login. A certificate that is not the pinned one is an error.
func Probe(ctx context.Context, b inventory.BMC) (Certificate, error) {
	address, err := url.Parse(b.Address)
	if err != nil {
		return Certificate{}, err
	} else if b.IPMI() {
		return Certificate{}, probeIPMI(ctx, address)
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		ConnectDone: func(_, _ string, err error) { connected.CompareAndSwap(false, err == nil) },
	})
	shown, err := probeRedfish(ctx, b, address)
	untrusted, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	if unverified {
		b.Fingerprint = fingerprint(untrusted.UnverifiedCertificates[0])
		shown, err = probeRedfish(ctx, b, address)
	}
	switch failed, ok := errors.AsType[*url.Error](err); {
	case ok && !connected.Load() && !errors.As(err, new(*net.DNSError)):
		return Certificate{}, ErrSilent
	case ok:
		return Certificate{}, explainTransport(failed)
	case err != nil:
		return Certificate{}, orLate(ctx, err)
	}
	return Certificate{fingerprint(shown), shown.Subject.CommonName, !unverified}, nil
}

// probeRedfish reads the service root, which needs no login (DSP0266). That keeps the password from a switch or a PDU in the range.
func probeRedfish(ctx context.Context, b inventory.BMC, address *url.URL) (*x509.Certificate, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address.Host+"/redfish/v1/", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := httpClient(b, address).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return nil, errors.New("it answered " + http.StatusText(response.StatusCode))
	}
	var root struct{ Systems link }
	if json.NewDecoder(response.Body).Decode(&root) != nil || root.Systems.Path == "" {
		return nil, ErrNotRedfish
	}
	return response.TLS.PeerCertificates[0], nil
}

// askCapabilities is Get Channel Authentication Capabilities outside a session (IPMI 2.0, 22.13).
const askCapabilities = "\x06\x00\xff\x07" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x09" + "\x20\x18\xc8\x81\x00\x38\x8e\x04\xb5"

func probeIPMI(ctx context.Context, address *url.URL) error {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "623")))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for {
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		_, _ = conn.Write([]byte(askCapabilities)) // A failure counts as a lost datagram.
		if _, err := conn.Read(make([]byte, 1500)); err == nil {
			return nil
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			return ErrSilent
		}
	}
}
