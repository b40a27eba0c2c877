package download

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"strings"
	"sync"
)

type trustedKey struct{}

// Trusting has the requests of a client from [NewUpstreamClient] trust more authorities, in PEM, than the host's.
func Trusting(ctx context.Context, authorities []string) context.Context {
	return context.WithValue(ctx, trustedKey{}, strings.Join(authorities, "\n"))
}

// HostRootsWith returns the host's authorities and some more, in PEM.
func HostRootsWith(authorities []byte) *x509.CertPool {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(authorities)
	return roots
}

// trustTransport shares no connection between requests that trust different authorities.
type trustTransport struct {
	plain *http.Transport

	mu sync.Mutex
	// latest trusts authorities. A rack has one list, so no other is kept.
	latest      *http.Transport
	authorities string
}

func (t *trustTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	authorities, _ := request.Context().Value(trustedKey{}).(string)
	return t.trusting(authorities).RoundTrip(request)
}

func (t *trustTransport) trusting(authorities string) *http.Transport {
	if authorities == "" {
		return t.plain
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if authorities != t.authorities {
		t.latest, t.authorities = t.plain.Clone(), authorities
		t.latest.TLSClientConfig = &tls.Config{RootCAs: HostRootsWith([]byte(authorities))}
	}
	return t.latest
}
