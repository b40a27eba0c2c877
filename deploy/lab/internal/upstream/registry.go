package upstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
)

// ServeEmptyRegistry plays a user's own registry, which keeps what is pushed to it until ctx ends.
func ServeEmptyRegistry(ctx context.Context, address netip.AddrPort) error {
	return serve(ctx, address, registry.New(registry.Logger(log.New(io.Discard, "", 0))))
}

// publicRegistry serves an OCI layout as public registries do: it wants a token for
// each repository, and redirects to a storage server for blobs. It stands for every
// registry at once, so an image keeps its repository and tag but loses its host.
type publicRegistry struct {
	blobDir string
	// manifests are by "REPOSITORY/TAG" and "REPOSITORY/DIGEST".
	manifests  map[string]v1.Descriptor
	secret     string
	storageURL string
	// open has it play a site's own mirror, which wants no token and serves its blobs itself.
	open bool
}

// serveRegistry serves the layout in dir at address, its blobs on another port, and an open mirror of it at mirror.
func serveRegistry(ctx context.Context, address, mirror netip.AddrPort, dir string) error {
	manifests, err := readManifests(dir)
	if err != nil {
		return err
	}
	storage := netip.AddrPortFrom(address.Addr(), address.Port()+100)
	r := publicRegistry{filepath.Join(dir, "blobs", "sha256"), manifests, rand.Text(), "http://" + storage.String(), false}
	if err := serve(ctx, storage, http.HandlerFunc(r.serveBlob)); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /token", r.serveToken)
	mux.HandleFunc("GET /v2/", r.serveAPI)
	open := r
	open.open = true
	return errors.Join(serve(ctx, address, mux), serve(ctx, mirror, http.HandlerFunc(open.serveAPI)))
}

func readManifests(dir string) (map[string]v1.Descriptor, error) {
	store, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	contents, err := store.IndexManifest()
	if err != nil {
		return nil, err
	}
	manifests := map[string]v1.Descriptor{}
	for _, entry := range contents.Manifests {
		_, name, _ := strings.Cut(entry.Annotations[images.NameAnnotation], "/")
		repository, tag, _ := strings.Cut(name, ":")
		index, err := store.ImageIndex(entry.Digest)
		if err != nil {
			return nil, err
		}
		platforms, err := index.IndexManifest()
		if err != nil {
			return nil, err
		}
		manifests[repository+"/"+tag] = entry
		for _, manifest := range append(platforms.Manifests, entry) {
			manifests[repository+"/"+manifest.Digest.String()] = manifest
		}
	}
	return manifests, nil
}

func (r publicRegistry) serveToken(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"token":%q,"expires_in":300}`, r.secret+":"+request.FormValue("scope"))
}

var apiPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)

func (r publicRegistry) serveAPI(w http.ResponseWriter, request *http.Request) {
	var repository, kind, reference, scope string
	if parts := apiPath.FindStringSubmatch(request.URL.Path); parts != nil {
		repository, kind, reference, scope = parts[1], parts[2], parts[3], "repository:"+parts[1]+":pull"
	}
	manifest, found := r.manifests[repository+"/"+reference]
	switch {
	case r.open && kind == "blobs":
		http.ServeFile(w, request, filepath.Join(r.blobDir, strings.TrimPrefix(reference, "sha256:")))
	case !r.open && request.Header.Get("Authorization") != "Bearer "+r.secret+":"+scope:
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token",service="lab",scope=%q`, request.Host, scope))
		http.Error(w, `{"errors":[{"code":"UNAUTHORIZED","message":"authentication required"}]}`, http.StatusUnauthorized)
	case kind == "blobs":
		http.Redirect(w, request, r.storageURL+"/"+strings.TrimPrefix(reference, "sha256:"), http.StatusTemporaryRedirect)
	case found:
		w.Header().Set("Content-Type", string(manifest.MediaType))
		w.Header().Set("Docker-Content-Digest", manifest.Digest.String())
		http.ServeFile(w, request, filepath.Join(r.blobDir, manifest.Digest.Hex))
	case kind == "manifests":
		http.Error(w, `{"errors":[{"code":"MANIFEST_UNKNOWN","message":"manifest unknown"}]}`, http.StatusNotFound)
	}
}

// serveBlob refuses the registry's token, as an object store does.
func (r publicRegistry) serveBlob(w http.ResponseWriter, request *http.Request) {
	if request.Header.Get("Authorization") != "" {
		http.Error(w, "the registry's token was sent to its storage", http.StatusBadRequest)
		return
	}
	http.FileServer(http.Dir(r.blobDir)).ServeHTTP(w, request)
}
