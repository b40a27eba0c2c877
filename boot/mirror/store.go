package mirror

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
)

const indexFormat = 1

var sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)

// blob is a stored file.
type blob struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// index gives names to blobs. A name is written last, once everything that it
// stands for is verified and on disk.
type index struct {
	Format int             `json:"format"`
	Names  map[string]blob `json:"names"`
	// Public says, by SHA-256, whether a blob of the registry can be had without a login.
	Public map[string]bool `json:"public,omitempty"`
}

// store keeps files under their SHA-256. Nothing enters it unverified.
type store struct {
	dir string

	mu     sync.RWMutex
	names  map[string]blob
	public map[string]bool
}

func openStore(dir string) (*store, error) {
	s := &store{dir: dir, names: map[string]blob{}}
	err := errors.Join(os.MkdirAll(s.incomingDir(), 0o700), os.MkdirAll(s.blobDir(), 0o700), os.MkdirAll(s.partialDir(), 0o700))
	// Whatever is still incoming was cut short. The directory stays, since a full disk would not give it back.
	cutShort, listErr := os.ReadDir(s.incomingDir())
	err = errors.Join(err, listErr)
	for _, entry := range cutShort {
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.incomingDir(), entry.Name())))
	}
	if err != nil {
		return nil, err
	}
	return s, s.readIndex()
}

func (s *store) readIndex() error {
	text, err := os.ReadFile(s.indexPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var stored index
	if err := json.Unmarshal(text, &stored); err != nil {
		return fmt.Errorf("%s is damaged; remove it to fetch the assets again: %w", s.indexPath(), err)
	}
	if stored.Format != indexFormat {
		return fmt.Errorf("%s has format %d and this release reads format %d", s.indexPath(), stored.Format, indexFormat)
	}
	maps.Copy(s.names, stored.Names)
	s.public = stored.Public
	return nil
}

func (s *store) indexPath() string   { return filepath.Join(s.dir, "index.json") }
func (s *store) incomingDir() string { return filepath.Join(s.dir, "incoming") }
func (s *store) partialDir() string  { return filepath.Join(s.dir, "partial") }
func (s *store) blobDir() string     { return filepath.Join(s.dir, "sha256") }

func (s *store) open(sum string) (*os.File, error) {
	if !sha256Hex.MatchString(sum) {
		return nil, fs.ErrNotExist
	}
	return os.Open(filepath.Join(s.blobDir(), sum))
}

func (s *store) holds(b blob) bool {
	info, err := os.Stat(filepath.Join(s.blobDir(), b.SHA256))
	return err == nil && sha256Hex.MatchString(b.SHA256) && info.Size() == b.Size
}

// lookup returns the blob with that name, if its file is still there.
func (s *store) lookup(name string) (blob, bool) {
	s.mu.RLock()
	b, ok := s.names[name]
	s.mu.RUnlock()
	return b, ok && s.holds(b)
}

func (s *store) exists(sum string) bool {
	_, err := os.Stat(filepath.Join(s.blobDir(), sum))
	return err == nil
}

// all returns every name, whether or not its file is there. Callers must not change it.
func (s *store) all() map[string]blob {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.names
}

// namesOf returns the names of a file or, for a part of an image, its digest.
func (s *store) namesOf(sum string) (names []string) {
	for name, b := range s.all() {
		if b.SHA256 == sum {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return []string{"sha256:" + sum}
	}
	return names
}

func (s *store) name(name string, b blob) error {
	return s.rename(func(names map[string]blob) { names[name] = b })
}

// keep stores and names what needs no verifying.
func (s *store) keep(name string, content io.Reader) error {
	b, err := s.add(content, trusted)
	if err != nil {
		return err
	}
	return s.name(name, b)
}

// rename changes the names in one step.
func (s *store) rename(change func(names map[string]blob)) error {
	return s.change(func(i index) { change(i.Names) })
}

// change edits a copy of the index, and then puts that in its place.
func (s *store) change(edit func(index)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := index{indexFormat, maps.Clone(s.names), map[string]bool{}}
	maps.Copy(next.Public, s.public)
	edit(next)
	text, err := json.MarshalIndent(next, "", "  ")
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(s.indexPath(), text, 0o600, renameio.WithTempDir(s.incomingDir())); err != nil {
		return s.explain(err)
	}
	s.names, s.public = next.Names, next.Public
	return nil
}

// verifier judges a complete file that is not yet in the store.
type verifier func(content io.Reader, b blob) error

// trusted accepts what was made here, or taken out of a verified file.
func trusted(io.Reader, blob) error { return nil }

func hasSHA256(want string) verifier {
	return func(_ io.Reader, b blob) error {
		if b.SHA256 != want {
			return fmt.Errorf("its SHA-256 is %s, not the expected %s", b.SHA256, want)
		}
		return nil
	}
}

// add writes content aside, has it verified, and only then moves it in.
func (s *store) add(content io.Reader, verify verifier) (blob, error) {
	file, err := os.CreateTemp(s.incomingDir(), "")
	if err != nil {
		return blob{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()

	if size, err := io.Copy(file, content); err != nil {
		return blob{}, fmt.Errorf("stopped after %d bytes: %w", size, s.explain(err))
	}
	return s.admit(file, verify)
}

// addIfNew writes nothing if the store has a sound copy of the file, and so works on a full disk.
func (s *store) addIfNew(file *os.File) (blob, error) {
	b, err := hashOf(io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil {
		return blob{}, err
	}
	if held, _ := s.rehash(b.SHA256); held == b {
		return b, nil
	}
	return s.add(file, trusted)
}

// admit moves a complete file in, if it passes. It goes by what the disk holds, and not by what was sent to it.
func (s *store) admit(file *os.File, verify verifier) (blob, error) {
	b, err := hashOf(io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil {
		return blob{}, err
	}
	if err := verify(io.NewSectionReader(file, 0, b.Size), b); err != nil {
		return blob{}, err
	}
	if err := file.Sync(); err != nil {
		return blob{}, s.explain(err)
	}
	return b, os.Rename(file.Name(), filepath.Join(s.blobDir(), b.SHA256))
}

// rehash returns what a stored file is now.
func (s *store) rehash(sum string) (blob, error) {
	file, err := s.open(sum)
	if err != nil {
		return blob{}, err
	}
	defer file.Close()
	return hashOf(file)
}

func hashOf(content io.Reader) (blob, error) {
	hash := sha256.New()
	size, err := io.Copy(hash, content)
	return blob{hex.EncodeToString(hash.Sum(nil)), size}, err
}
