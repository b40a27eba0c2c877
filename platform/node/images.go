package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"

	"github.com/pilotlight/pilotlight/inventory"
)

// containerd's namespaces.
const (
	kubeletNamespace = "k8s.io"
	ownNamespace     = "pilotlight"
)

const pinLabel = "io.cri-containerd.pinned"

// Pull fetches an image for the kubelet, by way of the mirrors, unless it is there.
// Pinned, it is never garbage-collected.
func (h Host) Pull(ctx context.Context, image string) error {
	pin := func() error {
		return h.images(ctx, kubeletNamespace, "label", image, pinLabel+"=pinned")
	}
	if pin() == nil {
		return nil
	}
	if err := h.pull(ctx, kubeletNamespace, image); err != nil {
		return err
	}
	return pin()
}

// unpin lets the kubelet collect an image, if it is there.
func (h Host) unpin(ctx context.Context, image string) {
	_ = h.images(ctx, kubeletNamespace, "label", image, pinLabel+"=")
}

// Extract copies a program out of an image.
func (h Host) Extract(ctx context.Context, image, from, to string) error {
	// containerd names the snapshot after its mount point, so a new one meets nothing that a crash has left.
	dir, err := os.MkdirTemp(h.Path("/run"), "pilotlight-image-")
	if err != nil {
		return err
	}
	defer os.Remove(dir)
	namespace, err := h.mount(ctx, image, dir)
	if err != nil {
		return err
	}
	program, err := readInside(dir, from)
	if err := errors.Join(err, h.images(ctx, namespace, "unmount", "--rm", dir)); err != nil {
		return fmt.Errorf("%s: %w", image, err)
	}
	return h.write(to, program, 0o755)
}

// mount pulls only what the machine lacks, since the appliance may no longer have the release that it runs.
func (h Host) mount(ctx context.Context, image, dir string) (namespace string, err error) {
	for _, namespace := range []string{ownNamespace, kubeletNamespace} {
		if h.images(ctx, namespace, "mount", image, dir) == nil {
			return namespace, nil
		}
	}
	if err := h.pull(ctx, ownNamespace, image); err != nil {
		return "", err
	}
	return ownNamespace, h.images(ctx, ownNamespace, "mount", image, dir)
}

// readInside follows no link out of dir.
func readInside(dir, name string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return fs.ReadFile(root.FS(), name)
}

func (h Host) pull(ctx context.Context, namespace, image string) error {
	args := []string{"pull", "--hosts-dir", inventory.RegistriesDir}
	// From 2.0 on, ctr wants every platform's manifest, which earlier bundles and
	// some mirrors lack. Before that it wants one, and refuses the flag.
	if !inventory.Older(h.ContainerdVersion(ctx), "2.0") {
		args = append(args, "--skip-metadata")
	}
	return h.images(ctx, namespace, append(args, image)...)
}

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

// ContainerdVersion returns that of the machine's containerd, or nothing if that cannot be told.
func (h Host) ContainerdVersion(ctx context.Context) string {
	output, _ := h.Run(ctx, "ctr", "--version")
	return string(versionNumber.Find(output))
}

func (h Host) images(ctx context.Context, namespace string, args ...string) error {
	_, err := h.Run(ctx, "ctr", append([]string{"--namespace", namespace, "images"}, args...)...)
	return err
}
