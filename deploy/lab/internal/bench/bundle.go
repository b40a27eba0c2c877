package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
)

// The bundle has an initrd and a container image, since the two are fetched and verified in different ways.
const (
	bundleSize  = 5 << 30
	layers      = 4
	layerSize   = 512 * mib
	largeImage  = "docker.io/library/large:test"
	bundleLimit = 10 * time.Minute
)

// bundle takes the peaks of the three processes that carry a bundle across.
func (s *stage) bundle(ctx context.Context) (Table, error) {
	layoutDir, cache, bundle := filepath.Join(s.dir, "images"), filepath.Join(s.dir, "cache"), filepath.Join(s.dir, "bench.bundle")
	if err := writeLargeImage(layoutDir); err != nil {
		return nil, err
	}
	r, err := s.serveRelease(ctx, bundleSize-layers*layerSize, layoutDir)
	if err != nil {
		return nil, err
	}
	c := s.link.settings(1)
	c.Upstream, c.Image, c.Offline = &r.Addresses, largeImage, true
	daemon, err := s.daemon(ctx, s.link, c)
	if err != nil {
		return nil, err
	}

	creating, said, err := s.peakOf(ctx, nil, "bundle", "create", "-f", daemon.path("rack.yaml"), "--cache-dir", cache, "--ipxe-dir",
		daemon.path("ipxe"), bundle)
	if err := errors.Join(err, os.RemoveAll(cache), os.RemoveAll(layoutDir), os.Remove(r.imageFile)); err != nil {
		return nil, err
	}
	if info, err := os.Stat(bundle); err != nil || info.Size() < bundleSize {
		return nil, errors.Join(errors.New("the bundle is smaller than what it should hold"), err)
	}
	sum, _, _ := strings.Cut(command.Tail(said, 1), " ")
	token, err := os.ReadFile(daemon.path("data/admin.token"))
	if err != nil {
		return nil, err
	}

	env := []string{"PILOTLIGHT_URL=http://" + s.link.operator(), "PILOTLIGHT_TOKEN=" + strings.TrimSpace(string(token))}
	daemon.signal(syscall.SIGCONT)
	importing, said, err := s.peakOf(ctx, env, "bundle", "import", bundle, "--sha256", sum)
	if err != nil || !strings.Contains(said, "the rack lacks nothing") {
		return nil, errors.Join(err, fmt.Errorf("the import is incomplete: %s", said))
	}
	serving, err := daemon.peakMiB()
	return Table{
		{work: "Peak memory, `bundle create`, 5 GiB", unit: "MiB", ours: creating, under: 150},
		{work: "Peak memory, `bundle import`, 5 GiB", unit: "MiB", ours: importing, under: 150},
		{work: "Peak memory, the daemon that imports it", unit: "MiB", ours: serving, under: 150},
	}, err
}

// peakOf runs the CLI to its end. It polls, because the peak that wait(2) reports may be the lab's own, from before the exec.
func (s *stage) peakOf(ctx context.Context, env []string, args ...string) (peakMiB float64, said string, err error) {
	ctx, cancel := context.WithTimeout(ctx, bundleLimit)
	defer cancel()
	cli, err := s.newServer(strings.Join(args[:2], " "))
	if err == nil {
		err = cli.start(env, s.Pilotlight, args...)
	}
	if err != nil {
		return 0, "", err
	}
	for began := time.Now(); ; {
		if peak, err := cli.peakMiB(); err == nil { // An ended process has none.
			peakMiB = max(peakMiB, peak)
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return 0, "", fmt.Errorf("%s: %w", cli.name, ctx.Err())
		case <-cli.ended:
			log, err := os.ReadFile(cli.path("log"))
			if !cli.cmd.ProcessState.Success() || peakMiB == 0 {
				return 0, "", fmt.Errorf("%s: %s: %s", cli.name, cli.cmd.ProcessState, command.Tail(string(log), 10))
			}
			progress.Printf("    %s took %s", cli.name, time.Since(began).Round(time.Second))
			return peakMiB, string(log), err
		}
	}
}

// writeLargeImage writes an OCI layout with one image, whose layers are noise.
func writeLargeImage(dir string) error {
	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1}
	if manifest.Config, err = writeJSON(store, v1.ConfigFile{OS: "linux", Architecture: "amd64"}, types.OCIConfigJSON); err != nil {
		return err
	}
	for i := range layers {
		path := filepath.Join(dir, fmt.Sprint("layer", i))
		sum, err := writeNoise(path, layerSize)
		digest := v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sum)}
		if err := errors.Join(err, os.Rename(path, filepath.Join(dir, "blobs", digest.Algorithm, digest.Hex))); err != nil {
			return err
		}
		manifest.Layers = append(manifest.Layers, v1.Descriptor{MediaType: types.OCILayer, Size: layerSize, Digest: digest})
	}
	image, err := writeJSON(store, manifest, manifest.MediaType)
	if err != nil {
		return err
	}
	image.Platform = &v1.Platform{OS: "linux", Architecture: "amd64"}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{image}}
	top, err := writeJSON(store, index, index.MediaType)
	top.Annotations = map[string]string{images.NameAnnotation: largeImage}
	return errors.Join(err, store.AppendDescriptor(top))
}

func writeJSON(store layout.Path, value any, mediaType types.MediaType) (d v1.Descriptor, err error) {
	text, err := json.Marshal(value)
	if err != nil {
		return d, err
	}
	d.MediaType = mediaType
	if d.Digest, d.Size, err = v1.SHA256(bytes.NewReader(text)); err != nil {
		return d, err
	}
	return d, store.WriteBlob(d.Digest, io.NopCloser(bytes.NewReader(text)))
}
