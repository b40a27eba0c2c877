// Package backup writes and reads the archive of a data directory, and restores one.
//
// An archive is a gzipped tar: a manifest, and then the files that it lists, in
// that order and under their paths in the data directory. Encrypting it is up to
// the client, so that no passphrase reaches the daemon.
package backup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// format changes whenever an archive may hold a file that an older release would refuse or misread.
// The database has a format number of its own, so that an older client can still take a backup.
const format = 1

// MediaType is an archive's.
const MediaType = "application/gzip"

// Names in an archive and, but for the first, in a data directory.
const (
	manifestFile = "manifest.json"
	databaseFile = "inventory.db"
	keysDir      = "keys"
	snapshotsDir = "snapshots"
	assetsDir    = "assets"
	indexFile    = assetsDir + "/index.json"
)

const (
	maxManifestBytes = 4 << 20
	maxSecretBytes   = 1 << 20
	maxFileBytes     = 16 << 30
	maxTotalBytes    = 64 << 30
)

var (
	snapshotName = regexp.MustCompile(`^` + snapshotsDir + `/etcd-\d{8}T\d{6}Z\.db$`)
	blobName     = regexp.MustCompile(`^` + assetsDir + `/sha256/[0-9a-f]{64}$`)
	keyName      = regexp.MustCompile(`^` + keysDir + `/.+$`)
)

type manifest struct {
	Format int `json:"format"`
	inventory.Backup
	Files []file `json:"files"`
}

type file struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

func parseManifest(text []byte) (m manifest, err error) {
	// A later format may give any other field another type.
	err = json.Unmarshal(text, &m)
	switch {
	case m.Format > format:
		return m, fmt.Errorf("it has format %d and this release reads format %d; use the release that wrote it (%.64s), or a later one", m.Format, format, m.Version)
	case err != nil || m.Format != format:
		return m, fmt.Errorf("its %s is damaged", manifestFile)
	}
	return m, m.check()
}

// check is for writing as well, so that no backup is made that could not be restored.
func (m manifest) check() error {
	seen := map[string]bool{}
	for _, f := range m.Files {
		switch limit := limitOf(f.Name); {
		case limit == 0:
			return fmt.Errorf("it lists %.200q, which is no path that a backup may hold", f.Name)
		case seen[f.Name]:
			return fmt.Errorf("it lists %.200q twice", f.Name)
		case f.Size < 0 || f.Size > limit:
			return fmt.Errorf("%.200q has %d bytes, and the limit for it is %d MiB", f.Name, f.Size, limit>>20)
		case blobName.MatchString(f.Name) && path.Base(f.Name) != f.SHA256:
			return fmt.Errorf("%s is damaged", f.Name)
		}
		seen[f.Name] = true
	}
	switch {
	case m.size() > maxTotalBytes:
		return fmt.Errorf("its files have %d bytes, and the limit is %d GiB", m.size(), maxTotalBytes>>30)
	case !seen[databaseFile]:
		return errors.New("it holds no " + databaseFile)
	}
	return nil
}

// limitOf returns 0 for a name that has no place in a backup.
func limitOf(name string) int64 {
	switch {
	case !fs.ValidPath(name):
		return 0
	case name == wire.TokenFile, keyName.MatchString(name):
		return maxSecretBytes
	case name == databaseFile, name == indexFile, snapshotName.MatchString(name), blobName.MatchString(name):
		return maxFileBytes
	}
	return 0
}

func (m manifest) size() (bytes int64) {
	for _, f := range m.Files {
		bytes += f.Size
	}
	return bytes
}

func (m manifest) sameAs(other manifest) bool {
	return m.Taken.Equal(other.Taken) && slices.Equal(m.Files, other.Files)
}
