package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
)

// importedKind begins the names of a bundle's image whose tag was stored already, with another digest.
const importedKind = "imported"

func importedKey(name string) string { return path.Join(importedKind, name) }

// keysOf lists every name that an image can have.
func keysOf(ref string) []string {
	return []string{manifestKey(ref), imageKey(ref, inventory.AMD64), imageKey(ref, inventory.ARM64)}
}

// listsTag reports whether the rack calls for a stored tag. No other is answered, or it would stay as it is for good.
func (m *Mirror) listsTag(rack *inventory.Rack, repository, tag string) bool {
	// A chart's version has no other home, and a Package that has been turned off still runs on it.
	if strings.HasPrefix(repository, chartsPrefix) {
		return true
	}
	names := func(match func(reference.Named) bool) func(string) bool {
		return func(image string) bool {
			ref, err := reference.ParseDockerRef(image)
			return err == nil && match(ref)
		}
	}
	// Kubernetes' own tags never move, and machines run the earlier ones until they are upgraded.
	if k := rack.Kubernetes; k != nil {
		inRepository := names(func(ref reference.Named) bool { return ref.Name() == repository })
		if slices.ContainsFunc(append(k.Images(), k.EtcdImage(k.EtcdVersions()[0])), inRepository) {
			return true
		}
	}
	if m.lastChartUse().rack == nil {
		m.readCharts(rack) // No sync has come this far since the start.
	}
	isTag := names(func(ref reference.Named) bool { return ref.String() == repository+":"+tag })
	return slices.ContainsFunc(rack.Images, isTag) || slices.ContainsFunc(m.ChartImages(), isTag)
}

// tagRefresh is how the requests to look tags up again stand.
type tagRefresh struct {
	asked, done int
	// outcomes says, by reference, which tags the last one moved, and which it could not look up.
	outcomes map[string]string
}

// RefreshTags has the next [Mirror.Sync] look up again each tag under the rack's images.
func (m *Mirror) RefreshTags() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refresh.asked++
}

// lastRefresh may be read without the lock, since its map is replaced and never changed.
func (m *Mirror) lastRefresh() tagRefresh {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refresh
}

// storedTags lists the tags under the rack's images that have been resolved.
func (m *Mirror) storedTags(rack *inventory.Rack) (refs []reference.NamedTagged) {
	for _, image := range rack.Images {
		ref, _ := reference.ParseDockerRef(image)
		if tagged, ok := ref.(reference.NamedTagged); ok && m.store.Names()[manifestKey(ref.String())] != (blobs.Blob{}) {
			refs = append(refs, tagged)
		}
	}
	return refs
}

var refreshing = inventory.AssetStatus{Name: "the tags under images", Message: "being looked up again"}

// refreshTags follows each tag's registry or, where that cannot be asked, the last bundle.
func (m *Mirror) refreshTags(ctx context.Context, rack *inventory.Rack) {
	refresh := m.lastRefresh()
	if refresh.asked == refresh.done {
		return
	}
	m.pruning.RLock()
	defer m.pruning.RUnlock()
	outcomes := map[string]string{}
	unreachable := map[string]error{} // By registry, since each try would take a whole timeout.
	for _, tag := range m.storedTags(rack) {
		ref := tag.String()
		before := m.store.Names()[manifestKey(ref)]
		err := unreachable[reference.Domain(tag)]
		if err == nil && !m.opts.Offline {
			err = m.withOrigin(ctx, rack, tag, func(o origin) error { return m.followRegistry(ctx, o, rack, tag) })
		}
		if ctx.Err() != nil {
			return
		}
		_, cutOff := errors.AsType[*download.UnreachableError](err)
		if cutOff {
			unreachable[reference.Domain(tag)] = err
		}
		if cutOff || m.opts.Offline {
			err = errors.Join(err, m.followBundle(ref))
		}
		if after := m.store.Names()[manifestKey(ref)]; after != before {
			outcomes[ref] = fmt.Sprintf("%s has moved from sha256:%.12s to sha256:%.12s", ref, before.SHA256, after.SHA256)
			m.opts.Log.Info(outcomes[ref])
		} else if err != nil {
			outcomes[ref] = fmt.Sprintf("%s could not be refreshed, and stays at sha256:%.12s: %v", ref, before.SHA256, err)
			m.opts.Log.Warn(outcomes[ref])
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refresh.done, m.refresh.outcomes = refresh.asked, outcomes
}

// followRegistry moves a tag only once its new image is stored for each of the rack's architectures.
func (m *Mirror) followRegistry(ctx context.Context, o origin, rack *inventory.Rack, tag reference.NamedTagged) error {
	ref := tag.String()
	head, err := remote.Head(o.at(tag.Tag()), o.options(ctx)...)
	if err != nil {
		return err
	}
	if top := m.store.Names()[manifestKey(ref)]; top.SHA256 == head.Digest.Hex {
		return errors.Join(m.store.ClassifyAll(o.anonymous(), top), m.moveTag(ref, nil))
	}
	image, failures := map[string]blobs.Blob{}, map[inventory.Arch]error{}
	for _, arch := range rack.Arches() {
		if top, err := m.storeImage(ctx, o, tag, head.Digest.String(), arch); err != nil {
			failures[arch] = err
		} else {
			image[manifestKey(ref)], image[imageKey(ref, arch)] = top, top
		}
	}
	top, stored := m.store.Manifest(image[manifestKey(ref)].SHA256)
	for arch, err := range failures {
		// A workload's image may be built for one architecture only.
		if !stored || len(top.BuiltFor(arch)) > 0 {
			return err
		}
	}
	return m.moveTag(ref, image)
}

func (m *Mirror) followBundle(ref string) error {
	image := map[string]blobs.Blob{}
	for _, key := range keysOf(ref) {
		if b, found := m.store.Names()[importedKey(key)]; found {
			if !isComplete(m.store.Dir, key, b) {
				return errors.New("the last bundle's image has lost a part; import the bundle again")
			}
			image[key] = b
		}
	}
	return m.moveTag(ref, image)
}

// moveTag gives a tag's names to image, unless that is empty, and forgets what a bundle had for the tag.
func (m *Mirror) moveTag(ref string, image map[string]blobs.Blob) error {
	if _, imported := m.store.Names()[importedKey(manifestKey(ref))]; !imported && len(image) == 0 {
		return nil
	}
	return m.store.Update(func(i blobs.Index) {
		for _, key := range keysOf(ref) {
			delete(i.Names, importedKey(key))
			if len(image) > 0 {
				delete(i.Names, key)
			}
		}
		maps.Copy(i.Names, image)
	})
}
