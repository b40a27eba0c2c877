package mirror

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/pilotlight/pilotlight/inventory"
)

// headerTimeout is within the 30 s that containerd waits for an answer to begin.
const headerTimeout = 10 * time.Second

var errNotMirrored = errors.New("not mirrored; add it to images or charts in the rack file, or its registry to upstreams.pullThrough")

var registryPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|tags)/([^/]+)$`)

// Registry serves the pull half of the OCI distribution API. An image's registry is named by containerd's
// "ns" parameter, or else leads the path. What a client may not read is a 404, like what is not stored.
func (m *Mirror) Registry(rack func() *inventory.Rack, clientOf func(*http.Request) Client) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		parts := registryPath.FindStringSubmatch(r.URL.Path)
		switch {
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			registryError(w, http.StatusMethodNotAllowed, transport.UnsupportedErrorCode, "this registry is read-only")
		case r.URL.Path == "/v2/":
			w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
		case parts == nil:
			registryError(w, http.StatusNotFound, transport.UnsupportedErrorCode, "this registry serves only manifests, blobs and tags")
		default:
			q := query{m, w, r, rack(), clientOf(r), strings.TrimPrefix(r.URL.Query().Get("ns")+"/"+parts[1], "/")}
			map[string]func(string){"manifests": q.manifest, "blobs": q.blob, "tags": q.tags}[parts[2]](parts[3])
		}
	})
}

// query is one request about one repository.
type query struct {
	*Mirror
	w          http.ResponseWriter
	r          *http.Request
	rack       *inventory.Rack
	client     Client
	repository string
}

func (q query) manifest(version string) {
	ref := referenceTo(q.repository, version)
	sum, byDigest := digestHex(version)
	if !byDigest {
		sum = q.resolve(version)
	}
	if q.serveManifest(sum) {
		return
	}

	cause := errNotMirrored
	if named, allowed := q.pullsThrough(); allowed {
		p, err := q.pullManifest(named, version)
		cause = cmp.Or(err, errors.New("still being fetched"))
		if err == nil && p.wait(q.r.Context(), 2*headerTimeout) {
			cause = cmp.Or(p.err, errors.New("not a manifest of version 2"))
		}
	}
	// While its registry cannot be reached, a tag stays what it last was.
	if cached, _ := q.store.Lookup(cachedKey(ref)); !underPullThrough(q.rack, q.repository) || !q.serveManifest(cached.SHA256) {
		q.notFound(transport.ManifestUnknownErrorCode, cause)
	}
}

// resolve returns the SHA-256 of a tag's manifest, if that is stored and the rack lists the tag.
func (q query) resolve(tag string) string {
	if pinned, found := q.store.Lookup(manifestKey(q.repository + ":" + tag)); found && q.listsTag(q.rack, q.repository, tag) {
		return pinned.SHA256
	}
	return ""
}

// notFound gives the cause to enrolled machines only, since an upstream's error names the upstream.
func (q query) notFound(code transport.ErrorCode, err error) {
	message := err.Error()
	if !q.client.Enrolled {
		message = errNotMirrored.Error() + ". What was fetched with a login is served to enrolled machines only"
	}
	registryError(q.w, http.StatusNotFound, code, message)
}

func (q query) serveManifest(sum string) (found bool) {
	if !q.mayRead(sum) {
		return false
	}
	manifest, isManifest := q.store.Manifest(sum)
	return isManifest && q.serveBlob(q.w, q.r, sum, string(manifest.ContentType()))
}

func (q query) blob(digest string) {
	const contentType = "application/octet-stream"
	sum, _ := digestHex(digest)
	if q.mayRead(sum) && q.serveBlob(q.w, q.r, sum, contentType) {
		return
	}
	cause := errors.New("no such blob")
	if named, allowed := q.pullsThrough(); allowed {
		p, err := q.pullBlob(named, digest)
		if err == nil && !p.wait(q.r.Context(), headerTimeout) {
			q.serveLate(p, sum)
			return
		} else if err == nil {
			err = p.err
		}
		cause = cmp.Or(err, cause)
	}
	if !q.mayRead(sum) || !q.serveBlob(q.w, q.r, sum, contentType) {
		q.notFound(transport.BlobUnknownErrorCode, cause)
	}
}

// serveLate begins the answer, to keep the client waiting, but sends no byte of a blob until all of it is verified.
func (q query) serveLate(p *pull, sum string) {
	control := http.NewResponseController(q.w)
	_ = control.SetWriteDeadline(time.Now().Add(2 * pullLimit))
	q.w.Header().Set("Content-Type", "application/octet-stream")
	q.w.Header().Set("Docker-Content-Digest", "sha256:"+sum)
	if size := p.FileSize(); q.r.Method == http.MethodHead && size > 0 {
		q.w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		return
	}
	_ = control.Flush()
	p.wait(q.r.Context(), pullLimit)
	// An abort keeps the client from taking an empty body for the blob.
	if !q.mayRead(sum) {
		panic(http.ErrAbortHandler)
	}
	file, err := q.store.Open(sum)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer file.Close()
	_, _ = io.Copy(q.w, file)
}

// tags is how Helm finds the latest version of a chart.
func (q query) tags(string) {
	var tags []string
	for name := range q.store.Names() {
		if tag, found := strings.CutPrefix(name, manifestKey(q.repository)+":"); found && !strings.Contains(tag, "/") {
			if sum := q.resolve(tag); sum != "" && q.mayRead(sum) {
				tags = append(tags, tag)
			}
		}
	}
	slices.Sort(tags)
	if len(tags) == 0 {
		registryError(q.w, http.StatusNotFound, transport.NameUnknownErrorCode, "not mirrored")
		return
	}
	q.w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(q.w).Encode(struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}{q.repository, tags})
}

func registryError(w http.ResponseWriter, status int, code transport.ErrorCode, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct {
		Errors []transport.Diagnostic `json:"errors"`
	}{[]transport.Diagnostic{{Code: code, Message: message}}})
}
