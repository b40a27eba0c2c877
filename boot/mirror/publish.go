package mirror

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// PublishOwnImage pushes [Mirror.OwnImage] to a repository, with Docker's logins, and returns its reference there.
func PublishOwnImage(ctx context.Context, executable, repository string) (string, error) {
	options := []name.Option{name.StrictValidation}
	repository, plain := strings.CutPrefix(strings.TrimPrefix(repository, "https://"), "http://")
	if plain {
		options = append(options, name.Insecure)
	}
	target, err := name.NewRepository(repository, options...)
	if err != nil {
		return "", fmt.Errorf("%q is not a repository such as registry.example.com/pilotlight, without a tag: %w", repository, err)
	}
	dir, err := os.MkdirTemp("", "pilotlight-image-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	// A store under blobs/, with the image's index beside it, is an OCI layout.
	m, err := Open(Options{Dir: filepath.Join(dir, "blobs"), Executable: executable, Log: slog.Default()})
	if err != nil {
		return "", err
	}
	top, err := m.addOwnIndex()
	if err != nil {
		return "", err
	}
	if err := os.Link(m.store.Path(top.Digest.Hex), filepath.Join(dir, "index.json")); err != nil {
		return "", err
	}
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return "", err
	}
	// Registries clear away what has no tag.
	tag := target.Tag("build-" + top.Digest.Hex[:12])
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", fmt.Errorf("push %s: %w", tag, err)
	}
	return repository + "@" + top.Digest.String(), nil
}
