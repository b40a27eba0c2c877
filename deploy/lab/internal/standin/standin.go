// Package standin builds a stand-in for Flatcar from Debian: the three files of
// a release, and system extensions. deploy/lab/README.md says how far the likeness goes.
package standin

import (
	"bytes"
	"context"
	"embed"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/cache"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/tools"
)

const (
	// Version is the Flatcar release that the stand-in plays by default.
	Version = "4593.2.5"
	// OldVersion is a release whose sshd offers only classical key exchange.
	OldVersion = "4459.2.0"
	// LTSVersion is one that still has containerd 1.7.
	LTSVersion = "4081.3.10"
)

// ReleaseFiles are the names of the files in a release.
var ReleaseFiles = []string{
	"flatcar_production_pxe.vmlinuz",
	"flatcar_production_pxe_image.cpio.gz",
	ImageFile,
}

// ImageFile is the one of them that is written to a disk.
const ImageFile = "flatcar_production_image.bin.bz2"

var (
	//go:embed build guest
	releaseTree embed.FS
	//go:embed sysext
	sysextTree embed.FS
)

// Release returns a directory that holds the ReleaseFiles of a version.
func Release(ctx context.Context, debian Debian, version string) (string, error) {
	ignition, err := tools.Path(ctx, "ignition")
	if err != nil {
		return "", err
	}
	containerd, err := containerdFor(ctx, version)
	if err != nil {
		return "", err
	}
	return cache.Get("release", []any{version, debian, ignition, containerd, releaseTree}, func(dir string) error {
		root := filepath.Join(dir, "root")
		defer os.RemoveAll(root)
		if err := command.Run(ctx, "cp", "--archive", debian.Root(), root); err != nil {
			return err
		}
		if err := install(releaseTree, "guest", root); err != nil {
			return err
		}
		if err := install(releaseTree, "build", filepath.Join(root, "build")); err != nil {
			return err
		}
		if err := copyProgram(ctx, ignition, filepath.Join(root, "usr/lib/standin/ignition")); err != nil {
			return err
		}
		for name, program := range containerd {
			if err := copyProgram(ctx, program, filepath.Join(root, "usr/bin", name)); err != nil {
				return err
			}
		}
		err := command.Run(ctx, "unshare", "--mount", "--pid", "--fork", "--kill-child", "--root="+root, "--mount-proc",
			"/usr/bin/env", "--ignore-environment", "PATH=/usr/sbin:/usr/bin", "/build/release", version)
		if err != nil {
			return err
		}
		for _, name := range ReleaseFiles {
			if err := os.Rename(filepath.Join(root, "build", name), filepath.Join(dir, name)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Sysext returns the path of the extension with a version of Kubernetes.
func Sysext(ctx context.Context, version string) (string, error) {
	file := "kubernetes-v" + version + "-x86-64.raw"
	programs := map[string]string{} // by path in the image
	for dir, names := range map[string][]string{
		"usr/bin":           {"kubeadm", "kubectl", "kubelet"},
		"usr/local/bin/cni": tools.CNIPlugins,
	} {
		paths, err := tools.PathsFor(ctx, version, names...)
		if err != nil {
			return "", err
		}
		for name, path := range paths {
			programs[filepath.Join(dir, name)] = path
		}
	}
	dir, err := cache.Get("sysext", []any{programs, sysextTree}, func(dir string) error {
		root := filepath.Join(dir, "root")
		defer os.RemoveAll(root)
		if err := install(sysextTree, "sysext", root); err != nil {
			return err
		}
		for target, program := range programs {
			if err := copyProgram(ctx, program, filepath.Join(root, target)); err != nil {
				return err
			}
		}
		// /usr is read-only, yet Kubernetes wants to create this directory.
		volume := filepath.Join(root, "usr/libexec/kubernetes/kubelet-plugins/volume")
		if err := os.MkdirAll(volume, 0o755); err != nil {
			return err
		}
		if err := os.Symlink("/var/kubernetes/kubelet-plugins/volume/exec", filepath.Join(volume, "exec")); err != nil {
			return err
		}
		return command.Run(ctx, "mksquashfs", root, filepath.Join(dir, file), "-comp", "zstd", "-Xcompression-level", "3")
	})
	return filepath.Join(dir, file), err
}

func copyProgram(ctx context.Context, from, to string) error {
	return command.Run(ctx, "install", "-D", from, to)
}

// install copies the directory from of tree over the directory to. Embedding
// loses modes, so a file is made executable if it is a script.
func install(tree fs.FS, from, to string) error {
	return fs.WalkDir(tree, from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := filepath.Join(to, path[len(from):])
		if entry.IsDir() {
			return os.MkdirAll(target, 0o755)
		}
		data, err := fs.ReadFile(tree, path)
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644)
		if bytes.HasPrefix(data, []byte("#!")) {
			mode = 0o755
		}
		return os.WriteFile(target, data, mode)
	})
}
