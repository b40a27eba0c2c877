package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const downloadTimeout = 15 * time.Minute

// embed fetches what the user's snippets name, while there is still a network to count on.
func embed(ctx context.Context, step protocol.InstallStep) ([]byte, error) {
	return ignition.Embed(step, func(d ignition.Download) ([]byte, error) {
		if d.Proxy.HTTPS == "" {
			d.Proxy = step.Proxy
		}
		return download(ctx, d)
	})
}

func download(ctx context.Context, d ignition.Download) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.URL, nil)
	if err != nil {
		return nil, err
	}
	request.Header = d.Header
	client := webClient(d)
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // Without the URL, which may hold a secret.
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNoContent {
		return nil, errors.New("the server answered " + response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, d.MaxBytes+1))
}

func webClient(d ignition.Download) *http.Client {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for _, ca := range d.CAs {
		roots.AppendCertsFromPEM(ca)
	}
	proxy := (&httpproxy.Config{HTTPProxy: d.Proxy.HTTP, HTTPSProxy: d.Proxy.HTTPS, NoProxy: strings.Join(d.Proxy.NoProxy, ",")}).ProxyFunc()
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
	transport.TLSClientConfig, transport.DisableCompression = &tls.Config{RootCAs: roots}, true
	transport.ResponseHeaderTimeout = time.Minute
	return &http.Client{Transport: transport, Timeout: downloadTimeout, CheckRedirect: func(r *http.Request, via []*http.Request) error {
		r.Header = http.Header{} // As Ignition does, since they may be credentials.
		if len(via) >= 10 {
			return errors.New("too many redirects")
		}
		return nil
	}}
}
