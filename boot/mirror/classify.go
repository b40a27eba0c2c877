package mirror

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
)

// The stores and bundles of an earlier release do not say what was fetched with
// a login. All of that is private, until it is found here to be public.

// publicRegistry has no private repositories.
const publicRegistry = "registry.k8s.io"

// classifyOffline makes public what is so by its source: Kubernetes' own images, and the built-in platform's charts.
func (m *Mirror) classifyOffline(ctx context.Context, rack *inventory.Rack) {
	var err error
	for name, top := range m.store.Names() {
		if !strings.HasPrefix(name, manifestKey(publicRegistry)+"/") || !m.isUnclassified(top) {
			continue
		}
		ref, refErr := reference.ParseNamed(strings.TrimPrefix(name, "manifest/"))
		if refErr == nil && m.fetchesAnonymously(ctx, rack, ref) {
			err = errors.Join(err, m.store.ClassifyAll(true, top))
		}
	}
	for _, c := range m.chartsOf(rack) {
		usersOwn := slices.Contains(rack.Charts, c) || rack.Platform.Chart != nil && *rack.Platform.Chart == c
		if top := m.store.Names()[chartManifestKey(c)]; m.isUnclassified(top) && !usersOwn {
			err = errors.Join(err, m.store.ClassifyAll(true, top))
		}
	}
	if err != nil {
		m.opts.Log.Error("cannot record which images and charts are public", "error", err)
	}
}

// ClassifyOwnImage makes public the controllers' image that an earlier release made, which no upstream can be asked about.
func (m *Mirror) ClassifyOwnImage(image string) error {
	_, sum, named := strings.Cut(image, "@sha256:")
	if !named || m.store.IsClassified(sum) {
		return nil
	}
	top, err := m.store.Rehash(sum)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // A restore may have lost it, and says so.
	} else if err != nil {
		return err
	}
	return m.store.ClassifyAll(true, top)
}

func (m *Mirror) isUnclassified(top blobs.Blob) bool {
	return !m.store.IsClassified(top.SHA256) && m.store.Holds(top)
}

// classifyNeeds asks the upstreams about the rest.
func (m *Mirror) classifyNeeds(rack *inventory.Rack, needs []need) (questions []need) {
	ask := func(subject string, top blobs.Blob, isPublic func(context.Context) (bool, error)) {
		if !m.isUnclassified(top) {
			return
		}
		questions = append(questions, need{
			name: "whether " + subject + " is public",
			met:  func() bool { return m.store.IsClassified(top.SHA256) },
			fetch: func(ctx context.Context) error {
				public, err := isPublic(ctx)
				if err != nil && !isRefusal(err) {
					return download.AsUnreachable(err, registriesSetting)
				}
				return m.store.ClassifyAll(public && err == nil, top)
			},
		})
	}
	for _, n := range needs {
		if n.image == nil {
			continue
		}
		top := m.store.Names()[manifestKey(n.image.String())]
		ask(n.image.String(), top, func(ctx context.Context) (bool, error) {
			o, err := m.originOf(ctx, rack, n.image)
			if err != nil || !o.anonymous() {
				return false, err
			}
			_, err = remote.Head(o.Digest("sha256:"+top.SHA256), o.options(ctx)...)
			return true, err
		})
	}
	for _, c := range m.chartsOf(rack) {
		ask(c.String(), m.store.Names()[chartManifestKey(c)], func(ctx context.Context) (bool, error) {
			archive, usedLogin, err := m.opts.Charts.Download(ctx, rack.Upstreams.Locate(c))
			return !usedLogin && fmt.Sprintf("%x", sha256.Sum256(archive)) == m.store.Names()[chartKey(c)].SHA256, err
		})
	}
	return questions
}

// isRefusal reports whether a registry has denied a request. Many deny with a 404.
func isRefusal(err error) bool {
	answer, ok := errors.AsType[*transport.Error](err)
	return ok && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, answer.StatusCode)
}
