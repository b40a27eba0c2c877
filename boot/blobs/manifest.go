package blobs

import (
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
