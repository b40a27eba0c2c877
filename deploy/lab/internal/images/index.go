package images

import (
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// otherArchitectures get an image that cannot run. It is there for clients that read a whole index.
var otherArchitectures = []string{"arm64", "s390x"}

// multiPlatform puts an amd64 image in an index as public registries have them:
// beside other platforms, and with an attestation manifest as BuildKit writes it.
func multiPlatform(name string, image v1.Image) (v1.ImageIndex, error) {
	digest, err := image.Digest()
	if err != nil {
		return nil, err
	}
	entries := []mutate.IndexAddendum{{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "amd64"}}}}
	for _, arch := range otherArchitectures {
		entry, err := placeholder(v1.Platform{OS: "linux", Architecture: arch}, name+" for "+arch, types.OCIUncompressedLayer)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}

	statement := fmt.Sprintf(`{"_type":"https://in-toto.io/Statement/v0.1","subject":[{"name":%q,"digest":{"sha256":%q}}]}`, name, digest.Hex)
	attestation, err := placeholder(v1.Platform{OS: "unknown", Architecture: "unknown"}, statement, "application/vnd.in-toto+json")
	if err != nil {
		return nil, err
	}
	attestation.Annotations = map[string]string{"vnd.docker.reference.type": "attestation-manifest",
		"vnd.docker.reference.digest": digest.String()}
	return mutate.AppendManifests(empty.Index, append(entries, attestation)...), nil
}

// placeholder returns an index's entry for an image whose one layer is a text.
func placeholder(platform v1.Platform, text string, layerType types.MediaType) (mutate.IndexAddendum, error) {
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(image, &v1.ConfigFile{OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"}})
	if err == nil {
		image, err = mutate.AppendLayers(image, static.NewLayer([]byte(text), layerType))
	}
	return mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}}, err
}
