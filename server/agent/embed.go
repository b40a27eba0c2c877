package agent

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/pilotlight/pilotlight/boot/download"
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
		return fetchResource(ctx, d)
	})
}

// fetchResource reads one byte more than there is room for, so that the caller can tell.
func fetchResource(ctx context.Context, d ignition.Download) ([]byte, error) {
	client := download.Client{HTTP: webClient(d)}
	defer client.HTTP.CloseIdleConnections()
	body, err := client.Get(ctx, download.Source{URL: d.URL, Header: d.Header})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, d.MaxBytes+1))
}

func webClient(d ignition.Download) *http.Client {
	roots := download.HostRootsWith(bytes.Join(d.CAs, []byte("\n")))
	settings := httpproxy.Config{HTTPProxy: d.Proxy.HTTP, HTTPSProxy: d.Proxy.HTTPS, NoProxy: strings.Join(d.Proxy.NoProxy, ",")}
	proxy := settings.ProxyFunc()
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
