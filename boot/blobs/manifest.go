package blobs

import (
	"bytes"
	"encoding/json"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/pilotlight/pilotlight/inventory"
)

// Manifest is an image's, a chart's, or an index of several.
type Manifest struct {
	SchemaVersion int             `json:"schemaVersion"`
	MediaType     types.MediaType `json:"mediaType"`
	Config        *v1.Descriptor  `json:"config"`
	Layers        []v1.Descriptor `json:"layers"`
	Manifests     []v1.Descriptor `json:"manifests"`
}

// ContentType returns the media type to serve the manifest with.
func (m Manifest) ContentType() types.MediaType {
	switch {
	case m.MediaType != "":
		return m.MediaType
	case m.Manifests != nil: // OCI lets both kinds leave their type out.
		return types.OCIImageIndex
	}
	return types.OCIManifestSchema1
}

// Parts returns the layers and the config.
func (m Manifest) Parts() []v1.Descriptor {
	if m.Config == nil {
		return m.Layers
	}
	return append(slices.Clone(m.Layers), *m.Config)
}

// BuiltFor returns those of an index's manifests that may run on an architecture.
func (m Manifest) BuiltFor(arch inventory.Arch) []v1.Descriptor {
	return slices.DeleteFunc(slices.Clone(m.Manifests), func(child v1.Descriptor) bool {
		return child.Platform != nil && (child.Platform.Architecture != string(arch) || child.Platform.OS == "windows")
	})
}

// FromDescriptor returns the blob that an OCI descriptor names.
func FromDescriptor(d v1.Descriptor) Blob { return Blob{d.Digest.Hex, d.Size} }

// Descriptor describes the blob for a manifest.
func (b Blob) Descriptor(mediaType types.MediaType) v1.Descriptor {
	return v1.Descriptor{MediaType: mediaType, Size: b.Size, Digest: v1.Hash{Algorithm: "sha256", Hex: b.SHA256}}
}

// AddJSON stores a value's JSON.
func (s *Store) AddJSON(value any, mediaType types.MediaType) (v1.Descriptor, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return v1.Descriptor{}, err
	}
	b, err := s.Add(bytes.NewReader(encoded), Trusted)
	return b.Descriptor(mediaType), err
}

// AddManifest stores a config, and the OCI manifest that joins it to one stored layer.
func (s *Store) AddManifest(layer v1.Descriptor, configType types.MediaType, config any) (v1.Descriptor, error) {
	stored, err := s.AddJSON(config, configType)
	if err != nil {
		return v1.Descriptor{}, err
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: stored, Layers: []v1.Descriptor{layer}}
	return s.AddJSON(manifest, manifest.MediaType)
}
