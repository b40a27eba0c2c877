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
	"k8s.io/apimachinery/pkg/util/cache"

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
}

// pulls holds, by key, the pulls that are running and those whose outcome still counts.
type pulls struct {
	mu      sync.Mutex
	running map[string]*pull
	ended   *cache.LRUExpireCache
}

// joinPull starts a pull, unless there is one. The pull outlives the request, since the node will ask again.
func (q query) joinPull(
	ref reference.Named, key string, lifetime time.Duration, fetch func(context.Context, origin) error,
) (*pull, error) {
	q.pulls.mu.Lock()
	defer q.pulls.mu.Unlock()
	if p, found := q.pulls.ended.Get(key); found {
		return p.(*pull), nil
	}
	if p := q.pulls.running[key]; p != nil {
		return p, nil
	}
	if len(q.pulls.running) >= maxPulls {
		return nil, errTooManyPulls
	}

	p := &pull{done: make(chan struct{})}
	q.pulls.running[key] = p
	ctx, cancel := context.WithTimeout(p.Attach(context.WithoutCancel(q.r.Context())), pullLimit)
	go func() {
		defer cancel()
		q.pruning.RLock()
		p.err = q.withOrigin(ctx, q.rack, ref, func(o origin) error { return fetch(ctx, o) })
		q.pruning.RUnlock()
		if p.err != nil {
			lifetime = failureLifetime
		}
		q.pulls.mu.Lock()
		defer q.pulls.mu.Unlock()
		delete(q.pulls.running, key)
		if lifetime > 0 {
			q.pulls.ended.Add(key, p, lifetime)
		}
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

func (q query) pullManifest(ref reference.Named, version string) (*pull, error) {
	key := cachedKey(referenceTo(ref.Name(), version))
	if _, err := reference.Parse(referenceTo(ref.Name(), version)); err != nil {
		return nil, err
	}
	return q.joinPull(ref, key, tagLifetime, func(ctx context.Context, o origin) error {
		// No registry counts a HEAD against its limit.
		if cached, found := q.store.Lookup(key); found {
			if head, err := remote.Head(o.at(version), o.options(ctx)...); err != nil {
				return err
			} else if head.Digest.Hex == cached.SHA256 {
				return q.store.Classify(o.anonymous(), cached.SHA256)
			}
		}
		if err := q.store.RequireSpace(blobs.MaxSmallBytes); err != nil {
			return err
		}
		top, err := remote.Get(o.at(version), o.options(ctx)...)
		if err != nil {
			return err
		}
		b, err := q.store.Add(bytes.NewReader(top.Manifest), blobs.HasSHA256(top.Digest.Hex))
		if err != nil {
			return err
		}
		return errors.Join(q.store.Classify(o.anonymous(), b.SHA256), q.store.SetName(key, b))
	})
}

func (q query) pullBlob(ref reference.Named, digest string) (*pull, error) {
	sum, valid := digestHex(digest)
	if !valid {
		return nil, errors.New("not a SHA-256 digest")
	}
	return q.joinPull(ref, referenceTo(ref.Name(), digest), 0, func(ctx context.Context, o origin) error {
		// A private blob is fetched again, since only that proves that it can be had without a login.
		if q.store.Exists(sum) && (q.store.IsPublic(sum) || !o.anonymous()) {
			return nil
		}
		if err := q.fetchBlob(ctx, o, sum); err != nil {
			return err
		}
		return q.store.Classify(o.anonymous(), sum)
	})
}

func referenceTo(repository, version string) string {
	if _, byDigest := digestHex(version); byDigest {
		return repository + "@" + version
	}
	return repository + ":" + version
}
