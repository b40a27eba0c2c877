package standin

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
)

// Official is the one official extension of each release. Its program, of the same name, prints the release that it was built for.
const Official = "zfs"

// OfficialSysext returns that extension's image, which systemd merges on one
// version only, and the payload from which flatcar-update unpacks it.
func OfficialSysext(ctx context.Context, version, board string) (image, payload []byte, err error) {
	arch := map[string]string{"amd64-usr": "x86-64", "arm64-usr": "arm64"}[board]
	image, err = SmallSysext(ctx, Squashfs, "flatcar-"+Official, "ID=flatcar\nVERSION_ID="+version+"\nARCHITECTURE="+arch+"\n",
		"usr/bin/"+Official, "#!/bin/sh\necho "+version+"\n")
	if err != nil {
		return nil, nil, err
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err = zipper.Write(image)
	err = errors.Join(err, zipper.Close())
	return image, zipped.Bytes(), err
}

// A Format makes the file image from the directory root.
type Format func(ctx context.Context, root, image string) error

// Squashfs is the format of the bakery's images.
func Squashfs(ctx context.Context, root, image string) error {
	return command.Run(ctx, "mksquashfs", root, image, "-all-root", "-comp", "zstd")
}

// Ext4 is another that systemd merges.
func Ext4(ctx context.Context, root, image string) error {
	return command.Run(ctx, "mkfs.ext4", "-q", "-O", "^has_journal", "-d", root, image, "1M")
}

// SmallSysext returns an extension that holds its extension-release file and one script.
func SmallSysext(ctx context.Context, format Format, name, release, scriptPath, script string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "sysext")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	tree := fstest.MapFS{
		"root/usr/lib/extension-release.d/extension-release." + name: {Data: []byte(release)},
		"root/" + scriptPath: {Data: []byte(script)},
	}
	root, image := filepath.Join(dir, "root"), filepath.Join(dir, name+".raw")
	if err := install(tree, "root", root); err != nil {
		return nil, err
	}
	if err := format(ctx, root, image); err != nil {
		return nil, err
	}
	return os.ReadFile(image)
}
