// Package blobs stores files under their SHA-256, gives them names, and follows the OCI manifests among them.
package blobs

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/singleflight"

	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// IndexFormat is the format of index.json that this release reads and writes.
const IndexFormat = 1

var sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)

// IsSHA256 reports whether text is a SHA-256 in lower-case hex.
func IsSHA256(text string) bool { return sha256Hex.MatchString(text) }

// Blob is a stored file.
type Blob struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// Asset describes the blob as a file that machines download.
func (b Blob) Asset(name string) inventory.Asset {
	return inventory.Asset{Name: name, SHA256: b.SHA256, Size: b.Size}
}

// Index gives names to blobs. A name is written last, once everything that it
// refers to is verified and on disk.
type Index struct {
	Format int             `json:"format"`
	Names  map[string]Blob `json:"names"`
	// Public says, by SHA-256, whether a blob of the registry can be had without a login.
	Public map[string]bool `json:"public,omitempty"`
}

// Store keeps files under their SHA-256. Nothing enters it unverified.
type Store struct {
	Dir
	root      string
	downloads singleflight.Group

	mu    sync.RWMutex
	index Index
}

func newStore(root string) *Store {
	return &Store{Dir: Dir(filepath.Join(root, "sha256")), root: root, index: Index{Names: map[string]Blob{}}}
}

// Load reads a store's index and writes nothing, so it is safe beside a daemon.
func Load(root string) (*Store, error) {
	s := newStore(root)
	return s, s.readIndex()
}

// Open creates the store's directories, removes what a crash left unfinished, and reads the index.
func Open(root string) (*Store, error) {
	s := newStore(root)
	err := errors.Join(os.MkdirAll(s.IncomingDir(), 0o700), os.MkdirAll(string(s.Dir), 0o700), os.MkdirAll(s.PartialDir(), 0o700))
	// Whatever is still incoming was cut short. The directory stays, since a full disk would not give it back.
	cutShort, listErr := os.ReadDir(s.IncomingDir())
	err = errors.Join(err, listErr)
	for _, entry := range cutShort {
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.IncomingDir(), entry.Name())))
	}
	if err != nil {
		return nil, err
	}
	return s, s.readIndex()
}

func (s *Store) readIndex() error {
	text, err := os.ReadFile(s.indexPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var stored Index
	if err := json.Unmarshal(text, &stored); err != nil {
		return fmt.Errorf("%s is damaged; remove it to fetch the assets again: %w", s.indexPath(), err)
	}
	if stored.Format != IndexFormat {
		return fmt.Errorf("%s has format %d and this release reads format %d", s.indexPath(), stored.Format, IndexFormat)
	}
	maps.Copy(s.index.Names, stored.Names)
	s.index.Public = stored.Public
	return nil
}

func (s *Store) indexPath() string { return filepath.Join(s.root, "index.json") }

// IncomingDir holds files until they are verified. [Open] empties it.
func (s *Store) IncomingDir() string { return filepath.Join(s.root, "incoming") }

// PartialDir holds unfinished downloads, which outlast a restart.
func (s *Store) PartialDir() string { return filepath.Join(s.root, "partial") }

// Lookup returns the blob with that name, if its file is still there.
func (s *Store) Lookup(name string) (Blob, bool) {
	b, ok := s.Names()[name]
	return b, ok && s.Holds(b)
}

// Exists reports whether a file with that hash is there.
func (s *Store) Exists(sum string) bool {
	_, err := os.Stat(s.Path(sum))
	return err == nil
}

// current returns the index, which callers must not change.
func (s *Store) current() Index {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.index
}

// Names returns every name, whether or not its file is there. Callers must not change the map.
func (s *Store) Names() map[string]Blob { return s.current().Names }

// NamesOf returns the names of a file or, for a part of an image, its digest.
func (s *Store) NamesOf(sum string) (names []string) {
	for name, b := range s.Names() {
		if b.SHA256 == sum {
			names = append(names, name)
		}
	}
	return collect.Or(names, []string{"sha256:" + sum})
}

// SetName points a name at a blob.
func (s *Store) SetName(name string, b Blob) error {
	return s.Update(func(i Index) { i.Names[name] = b })
}

// AddNamed stores and names what needs no verifying.
func (s *Store) AddNamed(name string, content io.Reader) error {
	b, err := s.Add(content, Trusted)
	if err != nil {
		return err
	}
	return s.SetName(name, b)
}

// Update edits a copy of the index, and then replaces the index with the copy.
func (s *Store) Update(edit func(Index)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := Index{IndexFormat, maps.Clone(s.index.Names), map[string]bool{}}
	maps.Copy(next.Public, s.index.Public)
	edit(next)
	text, err := json.MarshalIndent(next, "", "  ")
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(s.indexPath(), text, 0o600, renameio.WithTempDir(s.IncomingDir())); err != nil {
		return s.ExplainDiskFull(err)
	}
	s.index = next
	return nil
}

// Verifier checks a complete file that is not yet in the store.
type Verifier func(content io.Reader, b Blob) error

// Trusted is the [Verifier] that accepts what was made here, or taken out of a verified file.
func Trusted(io.Reader, Blob) error { return nil }

// HasSHA256 returns a [Verifier] that accepts only that hash.
func HasSHA256(want string) Verifier {
	return func(_ io.Reader, b Blob) error { return download.CheckSHA256(b.SHA256, want) }
}

// Add writes content to a temporary file, and moves the file in once it is verified.
func (s *Store) Add(content io.Reader, verify Verifier) (Blob, error) {
	file, err := os.CreateTemp(s.IncomingDir(), "")
	if err != nil {
		return Blob{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()

	if size, err := io.Copy(file, content); err != nil {
		return Blob{}, fmt.Errorf("stopped after %d bytes: %w", size, s.ExplainDiskFull(err))
	}
	return s.moveIn(file, verify)
}

// AddIfNew writes nothing if the store has an intact copy of the file, and so works on a full disk.
func (s *Store) AddIfNew(file *os.File) (Blob, error) {
	b, err := Hash(io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil {
		return Blob{}, err
	}
	if held, _ := s.Rehash(b.SHA256); held == b {
		return b, nil
	}
	return s.Add(file, Trusted)
}

// moveIn moves a complete file into the store, if it passes verify. It hashes what the disk holds, not what was written.
func (s *Store) moveIn(file *os.File, verify Verifier) (Blob, error) {
	b, err := Hash(io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil {
		return Blob{}, err
	}
	if err := verify(io.NewSectionReader(file, 0, b.Size), b); err != nil {
		return Blob{}, err
	}
	if err := file.Sync(); err != nil {
		return Blob{}, s.ExplainDiskFull(err)
	}
	return b, os.Rename(file.Name(), s.Path(b.SHA256))
}

// Hash reads content to its end, and returns its hash and size.
func Hash(content io.Reader) (Blob, error) {
	hash := sha256.New()
	size, err := io.Copy(hash, content)
	return Blob{hex.EncodeToString(hash.Sum(nil)), size}, err
}
