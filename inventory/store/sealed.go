package store

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

// DatabaseKey names the key file that seals every value in the database. It never changes.
const DatabaseKey = "database.key"

// plainFormat is the format before values were sealed.
const plainFormat = 1

// openDatabase migrates a plain database. It makes a key only for a file that none has sealed yet.
func openDatabase(path string, buckets ...string) (*bolt.DB, error) {
	keyFile := keyPath(path, DatabaseKey)
	const advice = "nothing has been changed, and installed machines keep running. Put the original back: " +
		"`pilotlight restore` a backup into an empty --data-dir, and copy keys/" + DatabaseKey + " from there"
	key := func(sealed bool) ([]byte, error) {
		content, err := os.ReadFile(keyFile)
		switch {
		case errors.Is(err, fs.ErrNotExist) && sealed:
			return nil, fmt.Errorf("%s is missing, and %s cannot be read without it; %s", keyFile, path, advice)
		case errors.Is(err, fs.ErrNotExist):
			content, err = createKey(keyFile, generateDatabaseKey)
		case err == nil && !sealed && len(decodeDatabaseKey(content)) != boltfile.KeyBytes:
			return nil, fmt.Errorf("%s holds no key; %s does not depend on it, so move it away to have a new one made", keyFile, path)
		}
		return decodeDatabaseKey(content), err
	}
	db, err := boltfile.Open(path, boltfile.Format{Number: storeFormat, Plain: plainFormat, Convert: fromFormat1, Key: key}, buckets...)
	if errors.Is(err, boltfile.ErrWrongKey) {
		return nil, fmt.Errorf("%s is not the key that %s is sealed with; %s", keyFile, path, advice)
	}
	return db, err
}

func generateDatabaseKey() ([]byte, error) {
	key := make([]byte, boltfile.KeyBytes)
	_, err := rand.Read(key)
	return []byte(hex.EncodeToString(key) + "\n"), err
}

// decodeDatabaseKey returns a key that is too short if the file is not hexadecimal.
func decodeDatabaseKey(content []byte) []byte {
	key, _ := hex.DecodeString(strings.TrimSpace(string(content)))
	return key
}

// eraseReplacedLocked follows a write that may have dropped a secret, so that the secret leaves the file too.
func (s *Store) eraseReplacedLocked() {
	if err := boltfile.EraseFreePages(s.db); err != nil {
		s.log.Warn("cannot erase the database's free pages, which may hold old passwords, sealed; the next apply or backup tries again",
			"error", err)
	}
}
