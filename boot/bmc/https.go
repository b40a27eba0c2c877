package bmc

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	dialLimit      = 5 * time.Second
	requestLimit   = 20 * time.Second
	maxAnswerBytes = 4 << 20
)

// httpClient uses no proxy, and talks to none but the BMC.
func httpClient(b inventory.BMC, address *url.URL) *http.Client {
	settings := &tls.Config{}
	if b.CA != "" {
		settings.RootCAs = x509.NewCertPool()
		settings.RootCAs.AppendCertsFromPEM([]byte(b.CA))
	}
	if b.Fingerprint != "" {
		// The pin stands in for the chain, the name and the dates.
		settings.InsecureSkipVerify = true
		settings.VerifyConnection = func(state tls.ConnectionState) error {
			if got := fingerprint(state.PeerCertificates[0]); got != b.Fingerprint {
				return fmt.Errorf("its certificate is not the pinned one; if you know why it changed, set bmc.fingerprint: %s", got)
			}
			return nil
		}
	}
	transport := &http.Transport{
		DialTLSContext:    func(ctx context.Context, _, address string) (net.Conn, error) { return dialTLS(ctx, address, settings) },
		DisableKeepAlives: true,
		// A BMC's web server weakens or alters the ETag of an answer that it compresses, and then refuses that tag.
		DisableCompression: true,
	}
	return &http.Client{Transport: confined{transport, address.Host}, Timeout: requestLimit}
}

// rsaKeyExchange is all that H3C's HDM and other old firmware have in common with Go, which no longer offers it unasked.
var rsaKeyExchange = []uint16{
	tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
	tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
}

// dialTLS offers RSA key exchange only to a BMC that has refused the rest, since it lacks forward secrecy and a BMC
// might prefer it. The certificate is checked all the same, and the other choice for such a BMC is IPMI, which is weaker.
func dialTLS(ctx context.Context, address string, settings *tls.Config) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	var refused error
	for _, suites := range [][]uint16{nil, rsaKeyExchange} {
		plain, err := (&net.Dialer{Timeout: dialLimit}).DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		offer := settings.Clone()
		offer.ServerName, offer.CipherSuites = (&url.URL{Host: address}).Hostname(), suites
		// A transport that is given its TLS connections traces only the handshakes that succeed.
		if trace := httptrace.ContextClientTrace(ctx); trace != nil && trace.TLSHandshakeStart != nil {
			trace.TLSHandshakeStart()
		}
		conn := tls.Client(plain, offer)
		if err = conn.HandshakeContext(ctx); err == nil {
			return conn, nil
		}
		plain.Close()
		// crypto/tls has no types for the peer's alert, or for its choice of an old version.
		if text := err.Error(); !hungUp(err) && !strings.HasPrefix(text, "remote error") && !strings.Contains(text, "protocol version") {
			return nil, err
		}
		refused = err
	}
	return nil, fmt.Errorf("it refuses TLS 1.2 and later with AES, by ECDHE and by RSA key exchange (%s); "+
		"enable one of those in the BMC, update its firmware, or use ipmi://", refused.Error())
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

func fingerprint(certificate *x509.Certificate) string {
	return fmt.Sprintf("%x", sha256.Sum256(certificate.Raw))
}

// confined keeps a link or a redirect from taking the password elsewhere, and bounds answers.
type confined struct {
	next http.RoundTripper
	host string
}

func (c confined) RoundTrip(request *http.Request) (*http.Response, error) {
	if u := request.URL; u.Scheme != "https" || !strings.EqualFold(strings.TrimSuffix(u.Host, ":443"), c.host) {
		return nil, fmt.Errorf("it points to %s://%.100s, which is not bmc.address", u.Scheme, u.Host)
	}
	response, err := c.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

func explainTransport(failed *url.Error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](failed); ok {
		return fmt.Errorf("its certificate is not trusted (%w); "+
			"give bmc.caFile or, if this is the one that the BMC's own console shows, set bmc.fingerprint: %s",
			untrusted.Err, fingerprint(untrusted.UnverifiedCertificates[0]))
	}
	if failed.Timeout() {
		return errLate
	}
	return failed.Err
}
