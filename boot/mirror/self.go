package mirror

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/inventory"
)

// agentPath is the running binary or, for the other architecture, its sibling.
func (m *Mirror) agentPath(arch inventory.Arch) string {
	if arch == inventory.Arch(runtime.GOARCH) {
		return m.opts.Executable
	}
	return filepath.Join(filepath.Dir(m.opts.Executable), "pilotlight-linux-"+string(arch))
}

func (m *Mirror) addAgents() (map[inventory.Arch]blobs.Blob, error) {
	agents := map[inventory.Arch]blobs.Blob{}
	m.unfit = map[inventory.Arch]string{}
	for _, arch := range []inventory.Arch{inventory.AMD64, inventory.ARM64} {
		file, err := os.Open(m.agentPath(arch))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		agents[arch], err = m.store.AddIfNew(file)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		m.unfit[arch] = unfitAsAgent(m.agentPath(arch), arch)
		if m.unfit[arch] != "" {
			m.opts.Log.Warn(m.unfit[arch])
		}
	}
	return agents, nil
}

// companionKey names the build for arch that goes with another, so that a bundle of another release supplies none.
func companionKey(of blobs.Blob, arch inventory.Arch) string {
	return path.Join("agent", of.SHA256, string(arch))
}

// agent returns the build for an architecture, from beside the executable or from a bundle.
func (m *Mirror) agent(arch inventory.Arch) blobs.Blob {
	bundled, _ := m.store.Lookup(companionKey(m.agents[inventory.Arch(runtime.GOARCH)], arch))
	return cmp.Or(m.agents[arch], bundled)
}

func (m *Mirror) allAgents() map[inventory.Arch]blobs.Blob {
	all := map[inventory.Arch]blobs.Blob{inventory.AMD64: m.agent(inventory.AMD64), inventory.ARM64: m.agent(inventory.ARM64)}
	maps.DeleteFunc(all, func(_ inventory.Arch, b blobs.Blob) bool { return b == blobs.Blob{} })
	return all
}

// keepAgents names each build as the other's companion, for a bundle.
func (m *Mirror) keepAgents() error {
	return m.store.Update(func(i blobs.Index) {
		for arch, b := range m.agents {
			for _, key := range m.companionKeys(arch) {
				i.Names[key] = b
			}
		}
	})
}

func (m *Mirror) companionKeys(arch inventory.Arch) (keys []string) {
	for other, b := range m.agents {
		if other != arch {
			keys = append(keys, companionKey(b, arch))
		}
	}
	return keys
}

func (m *Mirror) agentNeed(arch inventory.Arch) need {
	return need{
		name:   fmt.Sprintf("the agent (%s)", arch),
		field:  "machines",
		met:    func() bool { return m.store.Holds(m.agent(arch)) },
		extras: m.companionKeys(arch),
		caveat: m.unfit[arch],
		local:  true,
		fetch: func(context.Context) error {
			return fmt.Errorf("no build of pilotlight for %s; put one at %s and restart, or import a bundle that has it",
				arch, m.agentPath(arch))
		},
	}
}

// OwnImage wraps the daemon's binary into an image, and returns its reference.
// The same binaries always make the same image.
func (m *Mirror) OwnImage() (string, error) {
	top, err := m.addOwnIndex()
	return inventory.OwnRegistry + "/pilotlight@" + top.Digest.String(), err
}

func (m *Mirror) addOwnIndex() (v1.Descriptor, error) {
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, arch := range slices.Sorted(maps.Keys(m.allAgents())) {
		manifest, err := m.addOwnManifest(arch)
		if err != nil {
			return v1.Descriptor{}, err
		}
		index.Manifests = append(index.Manifests, manifest)
	}
	top, err := m.store.AddJSON(index, index.MediaType)
	if err != nil {
		return v1.Descriptor{}, err
	}
	return top, m.store.ClassifyAll(true, blobs.FromDescriptor(top))
}

func (m *Mirror) addOwnManifest(arch inventory.Arch) (v1.Descriptor, error) {
	layer, err := m.addOwnLayer(m.agent(arch))
	if err != nil {
		return v1.Descriptor{}, err
	}
	manifest, err := m.store.AddManifest(layer, types.OCIConfigJSON, v1.ConfigFile{
		OS:           "linux",
		Architecture: string(arch),
		Config:       v1.Config{Entrypoint: []string{"/pilotlight"}},
		RootFS:       v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{layer.Digest}},
	})
	manifest.Platform = &v1.Platform{OS: "linux", Architecture: string(arch)}
	return manifest, err
}

// addOwnLayer stores a tar of the binary alone. It is left uncompressed, which
// on a rack's own network is the faster way.
func (m *Mirror) addOwnLayer(binary blobs.Blob) (v1.Descriptor, error) {
	if made, found := m.ownLayers.Load(binary); found && m.store.Holds(made.(blobs.Blob)) {
		return made.(blobs.Blob).Descriptor(types.OCIUncompressedLayer), nil
	}
	file, err := m.store.Open(binary.SHA256)
	if err != nil {
		return v1.Descriptor{}, err
	}
	defer file.Close()
	var header bytes.Buffer
	if err := tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "pilotlight", Mode: 0o755, Size: binary.Size}); err != nil {
		return v1.Descriptor{}, err
	}
	// A tar pads each file to whole blocks, and ends with two empty ones.
	const block = 512
	trailer := strings.Repeat("\x00", int(-binary.Size&(block-1))+2*block)
	b, err := m.store.Add(io.MultiReader(&header, file, strings.NewReader(trailer)), blobs.Trusted)
	if err == nil {
		m.ownLayers.Store(binary, b)
	}
	return b.Descriptor(types.OCIUncompressedLayer), err
}
