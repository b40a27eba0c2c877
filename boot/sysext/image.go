// Package sysext looks into system extension images, and tells whether systemd
// would merge one on Flatcar without breaking the machine.
package sysext

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/squashfs"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const (
	releaseDir    = "usr/lib/extension-release.d"
	releasePrefix = "extension-release."
	unitDir       = "usr/lib/systemd/system"
	// strictXattr, set to false on an extension-release file, lets the image go by any name.
	// Squashfs keeps its namespace, "user.", apart from the name.
	strictXattr = "extension-release.strict"
)

// listedDirs are all the directories whose entries a verdict depends on. Each comes after its parent.
var listedDirs = []string{".", "opt", "usr", "usr/bin", "usr/lib", releaseDir, "usr/lib/systemd", unitDir}

// Image is what is known of an image's content.
type Image struct {
	// Paths are the entries of listedDirs.
	Paths []string
	// Releases holds the extension-release files, by the name that each declares.
	Releases map[string]Release
	// AnyName is the declared name, if any, whose file also serves an image of another name.
	AnyName string
}

func (image Image) has(name string) bool { return slices.Contains(image.Paths, name) }

// parseSquashfs trusts the image, and may panic or exhaust the memory. Only the process that [ReadSquashfs] starts may call it.
func parseSquashfs(raw *os.File, size int64) (image Image, err error) {
	tree, err := squashfs.Read(file.New(raw, true), size, 0, 0)
	if err != nil {
		return image, err
	}
	image.Releases = map[string]Release{}
	for _, dir := range listedDirs {
		if dir != "." && !image.has(dir) {
			continue
		}
		entries, err := tree.ReadDir(dir)
		if err != nil {
			return image, err
		}
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			image.Paths = append(image.Paths, name)
			declared, isRelease := declaredBy(name)
			if !isRelease {
				continue
			}
			if !entry.Type().IsRegular() {
				return image, fmt.Errorf("/%s is not a plain file", name)
			}
			text, err := tree.ReadFile(name)
			if err != nil {
				return image, err
			}
			image.Releases[declared] = ParseRelease(text)
			if allowsAnyName(entry) {
				image.AnyName = declared
			}
		}
	}
	return image, nil
}

func allowsAnyName(entry fs.DirEntry) bool {
	info, err := entry.Info()
	if err != nil {
		return false
	}
	stat, known := info.Sys().(*squashfs.StatT)
	return known && slices.Contains([]string{"0", "no", "n", "false", "f", "off"}, stat.Xattrs[strictXattr])
}

// Dissect reads an image in any format that the running system can mount. It needs root.
func Dissect(ctx context.Context, run protocol.Runner, raw string) (Image, error) {
	image := Image{Releases: map[string]Release{}}
	listing, err := run(ctx, "systemd-dissect", "--read-only", "--list", raw)
	if err != nil {
		return image, err
	}
	for line := range strings.Lines(string(listing)) {
		name := strings.Trim(line, "/\n")
		if !slices.Contains(listedDirs, path.Dir(name)) {
			continue
		}
		image.Paths = append(image.Paths, name)
		if declared, isRelease := declaredBy(name); isRelease {
			text, err := run(ctx, "systemd-dissect", "--copy-from", raw, "/"+name, "-")
			if err != nil {
				return image, err
			}
			image.Releases[declared] = ParseRelease(text)
		}
	}
	return image, nil
}

// declaredBy returns the name that the file at a path declares, if that is an extension-release file.
func declaredBy(file string) (name string, isRelease bool) {
	return strings.CutPrefix(file, releaseDir+"/"+releasePrefix)
}
