// Package upstream plays the internet: Flatcar's release server, the sysext
// bakery, an image registry and a chart repository, each laid out as the real one is.
package upstream

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"
)

// Content says where the files to serve are. All but Version and Release may be empty.
type Content struct {
	Version   string   // of the releases
	Release   string   // a directory with the files of a release
	ARM64     string   // the same for arm64
	Updates   []string // later versions in order, with the same files but for their payloads
	Sysexts   []string // the Kubernetes extensions
	Balancers []string // those of keepalived and HAProxy
	Greeter   string   // another extension
	Images    string   // an OCI layout
	Charts    string   // a Helm repository
}

// Addresses are what a rack file needs to use this upstream.
type Addresses struct {
	Flatcar            string
	FlatcarKey         string
	FlatcarFingerprint string
	Sysexts            string
	Registry           string
	OpenRegistry       string
	Charts             string
}

// Serve serves content on host until ctx ends.
func Serve(ctx context.Context, host netip.Addr, content Content) (Addresses, error) {
	files, registry, mirror := netip.AddrPortFrom(host, 9000), netip.AddrPortFrom(host, 5000), netip.AddrPortFrom(host, 5001)
	filesURL, registryURL := "http://"+files.String(), "http://"+registry.String()

	mux := http.NewServeMux()
	fingerprint, err := addReleases(ctx, mux, append([]string{content.Version}, content.Updates...),
		map[string]string{"amd64-usr": content.Release, "arm64-usr": content.ARM64})
	if err != nil {
		return Addresses{}, err
	}
	if err := addBakery(mux, slices.Concat(content.Sysexts, content.Balancers, []string{content.Greeter})...); err != nil {
		return Addresses{}, err
	}
	if content.Charts != "" {
		mux.Handle("/charts/", http.StripPrefix("/charts", http.FileServer(http.Dir(content.Charts))))
	}
	if err := serve(ctx, files, mux); err != nil {
		return Addresses{}, err
	}
	if content.Images != "" {
		if err := serveRegistry(ctx, registry, mirror, content.Images); err != nil {
			return Addresses{}, err
		}
	}
	return Addresses{
		Flatcar:            filesURL + "/release",
		FlatcarKey:         filesURL + "/key.asc",
		FlatcarFingerprint: fingerprint,
		Sysexts:            filesURL + "/extensions",
		Registry:           registryURL,
		OpenRegistry:       "http://" + mirror.String(),
		Charts:             filesURL + "/charts",
	}, nil
}

// ServeText plays a user's own web server, which answers with text until ctx ends.
func ServeText(ctx context.Context, address netip.AddrPort, text string) error {
	return serve(ctx, address, blob([]byte(text)))
}

// ServeDir plays one that has the files of a directory.
func ServeDir(ctx context.Context, address netip.AddrPort, dir string) error {
	return serve(ctx, address, http.FileServer(http.Dir(dir)))
}

func serve(ctx context.Context, address netip.AddrPort, handler http.Handler) error {
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go server.Serve(listener) //nolint:errcheck // a client will report the silence
	return nil
}

func file(path string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) }
}

func blob(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
}
