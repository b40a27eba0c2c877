package mirror

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
)

// attestationSubject is the annotation by which an attestation manifest names its image.
const attestationSubject = "vnd.docker.reference.digest"

// indexNeed completes an image that an earlier release has stored with one platform's manifest alone.
func (m *Mirror) indexNeed(rack *inventory.Rack, ref reference.Named) need {
	top, _ := m.store.Lookup(manifestKey(ref.String()))
	return need{
		name: "the other platforms' manifests of " + ref.String(),
		met:  func() bool { return m.hasIndex(top, blobs.MaxIndexDepth) },
		fetch: func(ctx context.Context) error {
			err := m.withOrigin(ctx, rack, ref, func(o origin) error { return m.fetchIndex(ctx, o, top, blobs.MaxIndexDepth) })
			if err != nil || !m.store.IsPublic(top.SHA256) {
				return err
			}
			return m.store.ClassifyAll(true, top)
		},
	}
}

// metadata lists the blobs of an index's entry that a client may ask for although it runs another
// platform: containerd 2 reads every config, and Docker the attestations of the image that it pulls.
func (m *Mirror) metadata(entry v1.Descriptor) []v1.Descriptor {
	child, _ := m.store.Manifest(entry.Digest.Hex)
	subject, _ := digestHex(entry.Annotations[attestationSubject])
	if attested, found := m.store.Manifest(subject); found && !slices.ContainsFunc(attested.Layers, m.store.Lacks) {
		return child.Parts()
	} else if child.Config != nil {
		return []v1.Descriptor{*child.Config}
	}
	return nil
}

// hasIndex reports whether the manifest and the metadata of every entry are stored.
func (m *Mirror) hasIndex(top blobs.Blob, depth int) bool {
	index, _ := m.store.Manifest(top.SHA256)
	return depth == 0 || !slices.ContainsFunc(index.Manifests, func(entry v1.Descriptor) bool {
		return m.store.Lacks(entry) || slices.ContainsFunc(m.metadata(entry), m.store.Lacks) ||
			!m.hasIndex(blobs.FromDescriptor(entry), depth-1)
	})
}

// fetchIndex stores those. It goes on past what the upstream lacks, as a mirror with one platform does.
func (m *Mirror) fetchIndex(ctx context.Context, o origin, top blobs.Blob, depth int) error {
	index, _ := m.store.Manifest(top.SHA256)
	if depth == 0 || len(index.Manifests) == 0 {
		return nil
	}
	// One puller, so that one token serves for all.
	puller, err := remote.NewPuller(o.options(ctx)...)
	if err != nil {
		return err
	}
	for _, entry := range index.Manifests {
		if err := m.fetchEntry(ctx, o, puller, entry); err != nil && !isNotFound(err) {
			return err
		}
		if err := m.fetchIndex(ctx, o, blobs.FromDescriptor(entry), depth-1); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mirror) fetchEntry(ctx context.Context, o origin, puller *remote.Puller, entry v1.Descriptor) error {
	if m.store.Lacks(entry) {
		child, err := puller.Get(ctx, o.at(entry.Digest.String()))
		if err != nil {
			return err
		}
		if _, err := m.store.Add(bytes.NewReader(child.Manifest), blobs.HasSHA256(entry.Digest.Hex)); err != nil {
			return err
		}
	}
	return m.fetchBlobs(ctx, o, m.metadata(entry))
}

func isNotFound(err error) bool {
	fromRegistry, ok := errors.AsType[*transport.Error](err)
	return errors.Is(err, download.ErrNotPublished) || ok && fromRegistry.StatusCode == http.StatusNotFound
}
