package bmc

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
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
		TLSClientConfig: settings, DialContext: (&net.Dialer{Timeout: dialLimit}).DialContext, DisableKeepAlives: true,
	}
	return &http.Client{Transport: confined{transport, address.Host}, Timeout: requestLimit}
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
