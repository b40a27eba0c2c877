package mirror

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/pilotlight/pilotlight/inventory"
)

// guarded is a registry that counts what is asked of it and, once locked, wants a login.
type guarded struct {
	http.Handler
	mu     sync.Mutex
	locked bool
	gets   map[string]int
}

func (g *guarded) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if user, password, _ := r.BasicAuth(); g.locked && user+":"+password != "robot:hunter2" {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if g.locked && r.Method == http.MethodGet && r.URL.Path != "/v2/" {
		g.gets[r.URL.Path]++
	}
	g.Handler.ServeHTTP(w, r)
}

func (g *guarded) lock() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.locked, g.gets = true, map[string]int{}
}

func TestAnImageIsPulledThroughOnceForAllNodes(t *testing.T) {
	g, u, m := &guarded{Handler: newRegistry()}, newUpstream(t), open(t, options(t))
	origin := serve(t, g)
	publish(t, on(t, origin, "team/app:1"))
	publish(t, on(t, origin, "teammate/app:1"))
	g.lock()
	u.rack.Upstreams.Registries["docker.io"], u.rack.Upstreams.PullThrough = origin.URL, []string{"docker.io/team"}
	u.rack.Containerd.Registries = map[string]inventory.Registry{origin.Listener.Addr().String(): {Username: "robot", Password: "hunter2"}}
	mirror := registryFor(t, m, u.rack, node)

	_, err := remote.Get(on(t, registryFor(t, m, u.rack, anonymousClient), "docker.io/team/app:1"))
	wantError(t, err, "not mirrored")
	for _, refused := range []string{"docker.io/teammate/app:1", "registry.k8s.io/team/app:1"} {
		_, err = remote.Get(on(t, mirror, refused))
		wantError(t, err, "upstreams.pullThrough")
	}
	pull := func() {
		image, err := remote.Image(on(t, mirror, "docker.io/team/app:1"), platformOf("arm64"))
		if err == nil {
			err = validate.Image(image)
		}
		if err != nil {
			t.Error(err)
		}
	}
	var nodes sync.WaitGroup
	for range 20 {
		nodes.Go(pull)
	}
	nodes.Wait()
	for path, count := range g.gets {
		if count != 1 || len(g.gets) != 4 {
			t.Errorf("%s was fetched %d times, of %d paths", path, count, len(g.gets))
		}
	}

	// Once its time is up, the tag follows the registry or, without that, stays.
	g.locked = false
	moved := publish(t, on(t, origin, "team/app:1"))
	for _, change := range []func(){func() {}, origin.Close} {
		change()
		m.pulls.ended.RemoveAll(func(any) bool { return true })
		if top, err := remote.Head(on(t, mirror, "docker.io/team/app:1")); err != nil || top.Digest != moved {
			t.Errorf("got %v and %v", top, err)
		}
	}
}

func TestOfflineNothingIsPulledThrough(t *testing.T) {
	u, opts := newUpstream(t), options(t)
	opts.Offline, u.rack.Upstreams.PullThrough = true, []string{"docker.io"}
	if _, err := remote.Get(on(t, registryFor(t, open(t, opts), u.rack, node), "docker.io/team/app:1")); err == nil || u.requests > 0 {
		t.Errorf("got %v after %d requests", err, u.requests)
	}
}

func TestDockersLoginsAreUsed(t *testing.T) {
	g, u, m := &guarded{Handler: newRegistry()}, newUpstream(t), open(t, options(t))
	origin, dir := serve(t, g), t.TempDir()
	publish(t, on(t, origin, "team/app:1"))
	g.lock()
	t.Setenv("HOME", dir)
	t.Setenv("DOCKER_CONFIG", dir)
	u.rack.Upstreams.Registries["docker.io"] = origin.URL
	n := m.imageNeeds(u.rack, inventory.AMD64, []string{"team/app:1"})[0]
	wantError(t, n.fetch(t.Context()), "401")

	config := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`,
		origin.Listener.Addr(), base64.StdEncoding.EncodeToString([]byte("robot:hunter2")))
	must(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o600))
	must(t, n.fetch(t.Context()))

	u.rack.Images = []string{"team/app:1"}
	mirror := registryFor(t, m, u.rack, node)
	if tags, err := remote.List(on(t, mirror, "docker.io/team/app").Context()); fmt.Sprint(tags) != "[1]" {
		t.Errorf("got the tags %v and %v", tags, err)
	}
	top, _ := m.store.Lookup(n.keys[0])
	url := mirror.URL + "/v2/team/app/blobs/sha256:" + top.SHA256 + "?ns=docker.io"
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-", top.Size-1))
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if last, _ := io.ReadAll(response.Body); string(last) != "}" || response.StatusCode != http.StatusPartialContent {
		t.Errorf("its last byte: %s, %q", response.Status, last)
	}
}
