package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
)

const (
	// tagLifetime is how long a pulled-through tag, or a failure, is believed.
	tagLifetime     = 5 * time.Minute
	failureLifetime = 10 * time.Second
	pullLimit       = time.Hour
	maxPulls        = 64
	// maxRemembered bounds what a node that asks for made-up tags can cost.
	maxRemembered = 4096
)

var errTooManyPulls = fmt.Errorf("%d pulls are under way, which is the limit", maxPulls)

// cachedKey names what was pulled through. Unlike the rack's own, such a tag follows its registry.
func cachedKey(ref string) string { return path.Join("cached", ref) }

// pull is one download that any number of nodes wait for.
type pull struct {
	download.Meter
	done chan struct{}
	err  error
	// expires is set when it is done.
	expires time.Time
}

// pulls are those under way, and those whose outcome still counts.
type pulls struct {
	mu     sync.Mutex
	byKey  map[string]*pull
	active int
}

// join starts a pull, unless there is one. It outlives the request, since the node will ask again.
func (ps *pulls) join(ctx context.Context, key string, lifetime time.Duration, fetch func(context.Context) error) (*pull, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for other, p := range ps.byKey {
		if !p.expires.IsZero() && (time.Now().After(p.expires) || len(ps.byKey) > maxRemembered) {
			delete(ps.byKey, other)
		}
	}
	if p := ps.byKey[key]; p != nil {
		return p, nil
	} else if ps.active >= maxPulls {
		return nil, errTooManyPulls
	}

	p := &pull{done: make(chan struct{})}
	ps.byKey[key], ps.active = p, ps.active+1
	go func() {
		ctx, cancel := context.WithTimeout(p.Attach(context.WithoutCancel(ctx)), pullLimit)
		defer cancel()
		if p.err = download.AsUnreachable(fetch(ctx), registriesSetting); p.err != nil {
			lifetime = failureLifetime
		}
		ps.mu.Lock()
		defer ps.mu.Unlock()
		p.expires, ps.active = time.Now().Add(lifetime), ps.active-1
		close(p.done)
	}()
	return p, nil
}

// wait reports whether the pull has ended within the limit.
func (p *pull) wait(ctx context.Context, limit time.Duration) (ended bool) {
	select {
	case <-p.done:
		return true
	case <-ctx.Done():
	case <-time.After(limit):
	}
	return false
}

// underPullThrough reports whether the rack lets nodes have a repository fetched.
func underPullThrough(rack *inventory.Rack, repository string) bool {
	return slices.ContainsFunc(rack.Upstreams.PullThrough, func(allowed string) bool {
		return strings.HasPrefix(repository+"/", strings.TrimSuffix(allowed, "/")+"/")
	})
}

// pullsThrough returns the repository, if this client may have it fetched. An
// unknown client may not spend the appliance's disk and bandwidth, nor a pod its logins.
func (q query) pullsThrough() (reference.Named, bool) {
	ref, err := reference.ParseNamed(q.repository)
	if err != nil || !reference.IsNameOnly(ref) || q.opts.Offline || !underPullThrough(q.rack, q.repository) {
		return nil, false
	}
	return ref, q.client.Enrolled || q.client.AtMachine && q.fetchesAnonymously(q.r.Context(), q.rack, ref)
}

func (m *Mirror) pullManifest(ctx context.Context, rack *inventory.Rack, ref reference.Named, version string) (*pull, error) {
	key := cachedKey(referenceTo(ref.Name(), version))
	if _, err := reference.Parse(referenceTo(ref.Name(), version)); err != nil {
		return nil, err
	}
	return m.pulls.join(ctx, key, tagLifetime, func(ctx context.Context) error {
		m.pruning.RLock()
		defer m.pruning.RUnlock()
		o, err := m.originOf(ctx, rack, ref)
		if err != nil {
			return err
		}
		// No registry counts a HEAD against its limit.
		if cached, found := m.store.Lookup(key); found {
			if head, err := remote.Head(o.at(version), o.options(ctx)...); err != nil {
				return err
			} else if head.Digest.Hex == cached.SHA256 {
				return m.store.Classify(o.anonymous(), cached.SHA256)
			}
		}
		if err := m.store.RequireSpace(blobs.MaxSmallBytes); err != nil {
			return err
		}
		top, err := remote.Get(o.at(version), o.options(ctx)...)
		if err != nil {
			return err
		}
		b, err := m.store.Add(bytes.NewReader(top.Manifest), blobs.HasSHA256(top.Digest.Hex))
		if err != nil {
			return err
		}
		return errors.Join(m.store.Classify(o.anonymous(), b.SHA256), m.store.SetName(key, b))
	})
}

func (m *Mirror) pullBlob(ctx context.Context, rack *inventory.Rack, ref reference.Named, digest string) (*pull, error) {
	sum, valid := digestHex(digest)
	if !valid {
		return nil, errors.New("not a SHA-256 digest")
	}
	return m.pulls.join(ctx, referenceTo(ref.Name(), digest), 0, func(ctx context.Context) error {
		m.pruning.RLock()
		defer m.pruning.RUnlock()
		o, err := m.originOf(ctx, rack, ref)
		// A private blob is fetched again, since only that proves that it can be had without a login.
		if err != nil || m.store.Exists(sum) && (m.store.IsPublic(sum) || !o.anonymous()) {
			return err
		}
		if err := m.fetchBlob(ctx, o, sum); err != nil {
			return err
		}
		return m.store.Classify(o.anonymous(), sum)
	})
}

func referenceTo(repository, version string) string {
	if _, byDigest := digestHex(version); byDigest {
		return repository + "@" + version
	}
	return repository + ":" + version
}
