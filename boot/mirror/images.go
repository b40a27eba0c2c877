package mirror

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/inventory"
)

// manifestKey names what a reference resolves to. A tag stays
// until it is refreshed, so that every node runs the same bytes.
func manifestKey(ref string) string { return path.Join("manifest", ref) }

// imageKey is set once all of an image is stored for one architecture.
func imageKey(ref string, arch inventory.Arch) string { return path.Join("image", string(arch), ref) }

func (m *Mirror) imageNeeds(rack *inventory.Rack, arch inventory.Arch, images []string) []need {
	var needs []need
	for _, image := range images {
		ref, err := reference.ParseDockerRef(image)
		ask := func(how func(context.Context, origin, reference.Named, inventory.Arch) error) func(context.Context) error {
			return func(ctx context.Context) error {
				if err != nil {
					return err
				}
				return m.withOrigin(ctx, rack, ref, func(o origin) error { return how(ctx, o, ref, arch) })
			}
		}
		full := image
		if err == nil {
			full = ref.String()
		}
		field := "kubernetes.version"
		if slices.Contains(rack.Images, image) {
			field = "images"
		}
		needs = append(needs, need{
			name:   fmt.Sprintf("%s (%s)", image, arch),
			field:  field,
			image:  ref,
			caveat: m.lastRefresh().outcomes[full],
			keys:   []string{imageKey(full, arch), manifestKey(full)},
			fetch:  ask(m.fetchImage),
			probe:  ask(m.probeImage),
		})
	}
	return needs
}

// workloadNeeds is imageNeeds for images that need not run on every node, and so may be built for only some.
func (m *Mirror) workloadNeeds(rack *inventory.Rack, arch inventory.Arch, images []string) []need {
	needs := m.imageNeeds(rack, arch, images)
	for i, n := range needs {
		ref, err := reference.ParseDockerRef(images[i])
		if err == nil && len(rack.Arches()) > 1 {
			needs[i].met = func() bool { return m.has(n.keys...) || m.builtOnlyForAnother(ref.String(), arch) }
		}
	}
	return needs
}

func (m *Mirror) builtOnlyForAnother(ref string, arch inventory.Arch) bool {
	other := map[inventory.Arch]inventory.Arch{inventory.AMD64: inventory.ARM64, inventory.ARM64: inventory.AMD64}[arch]
	stored, found := m.store.Lookup(imageKey(ref, other))
	top, _ := m.store.Manifest(stored.SHA256)
	return found && len(top.BuiltFor(arch)) == 0
}

// dropBrokenImages has those that have lost a part fetched again, and returns their
// names. A tag's own name stays, so that it is the same digest which is fetched.
func (m *Mirror) dropBrokenImages() (broken []string) {
	for name, b := range m.store.Names() {
		if strings.HasPrefix(name, "image/") && !isComplete(m.store.Dir, name, b) {
			broken = append(broken, name)
		}
	}
	if len(broken) == 0 {
		return nil
	}
	err := m.store.Update(func(i blobs.Index) {
		maps.DeleteFunc(i.Names, func(name string, _ blobs.Blob) bool { return slices.Contains(broken, name) })
	})
	if err != nil {
		m.opts.Log.Error("cannot record that images are damaged", "error", err)
	}
	return broken
}

// probeImage asks by HEAD, which no registry counts as a pull, and which says nothing of architectures.
func (m *Mirror) probeImage(ctx context.Context, o origin, ref reference.Named, _ inventory.Arch) error {
	_, err := remote.Head(o.at(m.versionOf(ref)), o.options(ctx)...)
	return err
}

func (m *Mirror) fetchImage(ctx context.Context, o origin, ref reference.Named, arch inventory.Arch) error {
	top, err := m.storeImage(ctx, o, ref, m.versionOf(ref), arch)
	if err != nil {
		return err
	}
	return m.store.Update(func(i blobs.Index) {
		i.Names[manifestKey(ref.String())], i.Names[imageKey(ref.String(), arch)] = top, top
	})
}

// storeImage stores manifests byte for byte, so that images keep their digests.
// Of a multi-architecture index, it stores only the layers of the architecture asked for.
func (m *Mirror) storeImage(ctx context.Context, o origin, ref reference.Named, version string, arch inventory.Arch) (blobs.Blob, error) {
	platform := remote.WithPlatform(v1.Platform{OS: "linux", Architecture: string(arch)})
	top, err := remote.Get(o.at(version), append(o.options(ctx), platform)...)
	if err != nil {
		return blobs.Blob{}, err
	}
	image, err := top.Image()
	if err != nil {
		return blobs.Blob{}, err
	}
	if config, err := image.ConfigFile(); err != nil {
		return blobs.Blob{}, err
	} else if config.Architecture != string(arch) {
		return blobs.Blob{}, fmt.Errorf("%s is built for %s only", ref, config.Architecture)
	}
	if err := m.addImage(ctx, o, image); err != nil {
		return blobs.Blob{}, fmt.Errorf("%s: %w", ref, err)
	}
	manifest, err := m.store.Add(bytes.NewReader(top.Manifest), blobs.HasSHA256(top.Digest.Hex))
	if err != nil {
		return blobs.Blob{}, err
	}
	if err := m.fetchIndex(ctx, o, manifest, blobs.MaxIndexDepth); err != nil {
		return blobs.Blob{}, fmt.Errorf("%s: %w", ref, err)
	}
	return manifest, m.store.ClassifyAll(o.anonymous(), manifest)
}

// versionOf returns the digest that ref has been found to have, or else its own tag or digest.
func (m *Mirror) versionOf(ref reference.Named) string {
	if pinned, found := m.store.Names()[manifestKey(ref.String())]; found {
		return "sha256:" + pinned.SHA256
	}
	return ref.String()[len(ref.Name())+1:]
}

// addImage stores an image's layers, config and manifest, each against its digest.
func (m *Mirror) addImage(ctx context.Context, o origin, image v1.Image) error {
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}
	if err := m.fetchBlobs(ctx, o, slices.Concat(manifest.Layers, []v1.Descriptor{manifest.Config})); err != nil {
		return err
	}
	raw, err := image.RawManifest()
	if err != nil {
		return err
	}
	// The library has checked these bytes against the digest that they were asked by.
	_, err = m.store.Add(bytes.NewReader(raw), blobs.Trusted)
	return err
}

// fetchBlobs stores those that are missing.
func (m *Mirror) fetchBlobs(ctx context.Context, o origin, parts []v1.Descriptor) error {
	for _, part := range parts {
		if !m.store.Lacks(part) {
			continue
		}
		if err := m.fetchBlob(ctx, o, part.Digest.Hex); err != nil {
			return err
		}
	}
	return nil
}

// isComplete reports whether dir has all that a name refers to: one file, or every part of an image.
func isComplete(dir blobs.Dir, name string, b blobs.Blob) bool {
	if rest, isImage := strings.CutPrefix(name, "image/"); isImage {
		arch, _, _ := strings.Cut(rest, "/")
		return dir.HasImage(b, inventory.Arch(arch))
	}
	return dir.Holds(b)
}
