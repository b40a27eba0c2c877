// Package backupfile has the format of a backup, and reads one. It needs no store, so the client can use it.
//
// An archive is a gzipped tar: a manifest, and then the files that it lists, in
// that order and under their paths in the data directory. Encrypting it is up to
// the client, so that no passphrase reaches the daemon.
package backupfile

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// Format changes whenever an archive may hold a file that an older release would refuse or misread.
// The database has a format number of its own, so that an older client can still take a backup.
const Format = 1

// MediaType is the Content-Type of an archive.
const MediaType = "application/gzip"

// Names in an archive and, but for the first, in a data directory.
const (
	ManifestFile = "manifest.json"
	DatabaseFile = "inventory.db"
	KeysDir      = "keys"
	SnapshotsDir = "snapshots"
	AssetsDir    = "assets"
	IndexFile    = AssetsDir + "/index.json"
)

// MaxFileBytes limits the database, a snapshot and each asset.
const MaxFileBytes = 16 << 30

const (
	maxManifestBytes = 4 << 20
	maxSecretBytes   = 1 << 20
	maxTotalBytes    = 64 << 30
)

var (
	snapshotName = regexp.MustCompile(`^` + SnapshotsDir + `/etcd-\d{8}T\d{6}Z\.db$`)
	blobName     = regexp.MustCompile(`^` + AssetsDir + `/sha256/[0-9a-f]{64}$`)
	keyName      = regexp.MustCompile(`^` + KeysDir + `/.+$`)
)

// Manifest is the first member of an archive, and lists the others.
type Manifest struct {
	Format int `json:"format"`
	inventory.Backup
	Files []File `json:"files"`
}

// File is one member of an archive.
type File struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// ParseManifest decodes and checks a manifest.
func ParseManifest(text []byte) (m Manifest, err error) {
	// A later format may give any other field another type.
	err = json.Unmarshal(text, &m)
	switch {
	case m.Format > Format:
		return m, fmt.Errorf("the backup has format %d and this release reads format %d; "+
			"use the release that wrote it (%.64s), or a later one", m.Format, Format, m.Version)
	case err != nil || m.Format != Format:
		return m, fmt.Errorf("the backup's %s is damaged", ManifestFile)
	}
	return m, m.Check()
}

// Check returns an error if the files break a rule or a limit of the format. It is for writing
// as well, so that no backup is made that could not be restored.
func (m Manifest) Check() error {
	seen := map[string]bool{}
	for _, f := range m.Files {
		switch limit := limitOf(f.Name); {
		case limit == 0:
			return fmt.Errorf("the backup lists %.200q, which is not a path that a backup may hold", f.Name)
		case seen[f.Name]:
			return fmt.Errorf("the backup lists %.200q twice", f.Name)
		case f.Size < 0 || f.Size > limit:
			return fmt.Errorf("%.200q has %d bytes, and the limit for it is %d MiB", f.Name, f.Size, limit>>20)
		case blobName.MatchString(f.Name) && path.Base(f.Name) != f.SHA256:
			return fmt.Errorf("%s is damaged", f.Name)
		}
		seen[f.Name] = true
	}
	switch {
	case m.Size() > maxTotalBytes:
		return fmt.Errorf("the backup's files have %d bytes, and the limit is %d GiB", m.Size(), maxTotalBytes>>30)
	case !seen[DatabaseFile]:
		return errors.New("the backup holds no " + DatabaseFile)
	}
	return nil
}

// IsSnapshot reports whether name is the path of an etcd snapshot.
func IsSnapshot(name string) bool { return snapshotName.MatchString(name) }

// limitOf returns 0 for a name that has no place in a backup.
func limitOf(name string) int64 {
	switch {
	case !fs.ValidPath(name):
		return 0
	case name == wire.TokenFile, keyName.MatchString(name):
		return maxSecretBytes
	case name == DatabaseFile, name == IndexFile, snapshotName.MatchString(name), blobName.MatchString(name):
		return MaxFileBytes
	}
	return 0
}

// Size returns the sum of the sizes of the files.
func (m Manifest) Size() (bytes int64) {
	for _, f := range m.Files {
		bytes += f.Size
	}
	return bytes
}

// SameAs reports whether two manifests are of the same backup.
func (m Manifest) SameAs(other Manifest) bool {
	return m.Taken.Equal(other.Taken) && slices.Equal(m.Files, other.Files)
}

// Describe reads content to its end, and returns its entry for a manifest.
func Describe(name string, content io.Reader) (File, error) {
	hash := sha256.New()
	size, err := io.Copy(hash, content)
	return File{name, size, hex.EncodeToString(hash.Sum(nil))}, err
}
