package blobs

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/pilotlight/pilotlight/inventory"
)

// These are far beyond any real image, and bound what a crafted one costs to follow.
const (
	maxManifestObjects = 2048
	maxVariants        = 4
	// MaxIndexDepth is how many indexes may lie above an image.
	MaxIndexDepth = 2
)

// MaxSmallBytes bounds what is read into memory: keys, signatures, sums and manifests.
const MaxSmallBytes = 4 << 20

// Dir is a directory of files named by their SHA-256: a [Store]'s, or that of a bundle which is not yet verified.
type Dir string

// Path returns where a blob's file is, or would be.
func (d Dir) Path(sum string) string { return filepath.Join(string(d), sum) }

// Open opens a blob. A name that is not a SHA-256 does not exist.
func (d Dir) Open(sum string) (*os.File, error) {
	if !IsSHA256(sum) {
		return nil, fs.ErrNotExist
	}
	return os.Open(d.Path(sum))
}

// Manifest parses a blob, if it is the manifest of an image or a chart, or an index.
func (d Dir) Manifest(sum string) (m Manifest, isManifest bool) {
	file, err := d.Open(sum)
	if err != nil {
		return m, false
	}
	defer file.Close()
	text := bufio.NewReader(io.LimitReader(file, MaxSmallBytes))
	if start, _ := text.Peek(64); !bytes.HasPrefix(bytes.TrimSpace(start), []byte("{")) {
		return m, false
	}
	whole, err := io.ReadAll(text)
	if err != nil || bytes.Count(whole, []byte("{")) > maxManifestObjects {
		return m, false
	}
	return m, json.Unmarshal(whole, &m) == nil && m.SchemaVersion == 2
}

// Holds reports whether a blob's file is there, with the right size.
func (d Dir) Holds(b Blob) bool {
	if !IsSHA256(b.SHA256) {
		return false
	}
	info, err := os.Stat(d.Path(b.SHA256))
	return err == nil && info.Size() == b.Size
}

// Lacks reports whether the blob that a descriptor names is missing.
func (d Dir) Lacks(part v1.Descriptor) bool { return !d.Holds(FromDescriptor(part)) }

// Collect adds a blob to found and, if it is a manifest, the blobs below it. It skips those that are missing.
func (d Dir) Collect(found map[string]Blob, b Blob) {
	if _, seen := found[b.SHA256]; seen || !d.Holds(b) {
		return
	}
	found[b.SHA256] = b
	m, _ := d.Manifest(b.SHA256)
	for _, part := range m.Parts() {
		if !d.Lacks(part) {
			found[part.Digest.Hex] = FromDescriptor(part)
		}
	}
	for _, child := range m.Manifests {
		d.Collect(found, FromDescriptor(child))
	}
}

// HasImage reports whether all of an image is there for an architecture.
func (d Dir) HasImage(top Blob, arch inventory.Arch) bool {
	return d.hasImage(top, arch, MaxIndexDepth)
}

func (d Dir) hasImage(b Blob, arch inventory.Arch, depth int) bool {
	m, isManifest := d.Manifest(b.SHA256)
	if isManifest && m.Manifests == nil {
		return !slices.ContainsFunc(m.Parts(), d.Lacks)
	}
	held := slices.DeleteFunc(m.BuiltFor(arch), d.Lacks)
	return depth > 0 && slices.ContainsFunc(held[:min(len(held), maxVariants)], func(child v1.Descriptor) bool {
		return d.hasImage(FromDescriptor(child), arch, depth-1)
	})
}

// ReadSmall returns up to [MaxSmallBytes] of a blob.
func (d Dir) ReadSmall(b Blob) ([]byte, error) {
	file, err := d.Open(b.SHA256)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxSmallBytes))
}

// CollectIntact is like [Dir.Collect], but rehashes every blob, and adds nothing if one is missing or damaged.
func (d Dir) CollectIntact(found map[string]Blob, top string) (whole bool) {
	parts := map[string]Blob{}
	for due := []string{top}; len(due) > 0; due = due[1:] {
		b, err := d.Rehash(due[0])
		if err != nil || b.SHA256 != due[0] {
			return false
		}
		parts[b.SHA256] = b
		m, isManifest := d.Manifest(b.SHA256)
		if !isManifest {
			continue
		}
		for _, part := range slices.Concat(m.Parts(), m.Manifests) {
			due = append(due, part.Digest.Hex)
		}
	}
	maps.Copy(found, parts)
	return true
}

// CopyTo checks the hash on the way, since a bundle is carried to where nothing can be fetched again.
func (d Dir) CopyTo(out io.Writer, b Blob) error {
	file, err := d.Open(b.SHA256)
	if err != nil {
		return err
	}
	defer file.Close()
	read, err := Hash(io.TeeReader(file, out))
	if err == nil && read != b {
		return errors.Join(fmt.Errorf("%s was damaged, and has been removed; try again", file.Name()), os.Remove(file.Name()))
	}
	return err
}

// Rehash reads a file, and returns its present hash and size.
func (d Dir) Rehash(sum string) (Blob, error) {
	file, err := d.Open(sum)
	if err != nil {
		return Blob{}, err
	}
	defer file.Close()
	return Hash(file)
}
