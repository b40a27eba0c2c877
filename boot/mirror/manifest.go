package mirror

import (
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/pilotlight/pilotlight/inventory"
)

// manifest is an image's, a chart's, or an index of several.
type manifest struct {
	SchemaVersion int             `json:"schemaVersion"`
	MediaType     types.MediaType `json:"mediaType"`
	Config        *v1.Descriptor  `json:"config"`
	Layers        []v1.Descriptor `json:"layers"`
	Manifests     []v1.Descriptor `json:"manifests"`
}

func (m manifest) mediaType() types.MediaType {
	switch {
	case m.MediaType != "":
		return m.MediaType
	case m.Manifests != nil: // OCI lets both kinds leave their type out.
		return types.OCIImageIndex
	}
	return types.OCIManifestSchema1
}

func (m manifest) parts() []v1.Descriptor {
	if m.Config == nil {
		return m.Layers
	}
	return append(slices.Clone(m.Layers), *m.Config)
}

// builtFor returns those of an index's manifests that may run on an architecture.
func (m manifest) builtFor(arch inventory.Arch) []v1.Descriptor {
	return slices.DeleteFunc(slices.Clone(m.Manifests), func(child v1.Descriptor) bool {
		return child.Platform != nil && (child.Platform.Architecture != string(arch) || child.Platform.OS == "windows")
	})
}

func blobOf(d v1.Descriptor) blob { return blob{d.Digest.Hex, d.Size} }
