package boltfile

import (
	"encoding/binary"
	"hash/fnv"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"
)

// bbolt's transactions write its two meta pages in turn. If one is damaged, it silently
// opens the other, which may be a transaction older.

const damagedMetaKey = "damaged-meta" // in the meta bucket: when a damaged meta page was last found

// A meta page has a header, its fields, and their FNV-1a checksum.
const metaFieldBytes, metaChecksumBytes = 56, 8

// hasDamagedMeta cannot tell which page was the newer, since the damage may be in its transaction number.
func hasDamagedMeta(db *bolt.DB, file *os.File) (bool, error) {
	meta := make([]byte, metaFieldBytes+metaChecksumBytes)
	for page := range 2 {
		if _, err := file.ReadAt(meta, int64(page*db.Info().PageSize+headerBytes)); err != nil {
			return false, err
		}
		sum := fnv.New64a()
		sum.Write(meta[:metaFieldBytes])
		if sum.Sum64() != binary.NativeEndian.Uint64(meta[metaFieldBytes:]) {
			return true, nil
		}
	}
	return false, nil
}

// freelistPages returns the pages of the free lists that the two meta pages name. They hold no values.
func freelistPages(file *os.File, pageBytes int) (map[int]bool, error) {
	const freelistField, overflowField = 32, 12
	pages, field := map[int]bool{}, make([]byte, 8)
	for meta := range 2 {
		if _, err := file.ReadAt(field, int64(meta*pageBytes+headerBytes+freelistField)); err != nil {
			return nil, err
		}
		first := int(binary.NativeEndian.Uint64(field))
		if _, err := file.ReadAt(field, int64(first*pageBytes+overflowField)); err != nil {
			return nil, err
		}
		for overflow := range int(binary.NativeEndian.Uint32(field)) + 1 {
			pages[first+overflow] = true
		}
	}
	return pages, nil
}

// recordDamagedMeta must be the first write, since that replaces the damaged page.
func recordDamagedMeta(tx *bolt.Tx) error { return Put(tx, Meta, damagedMetaKey, time.Now().UTC()) }

// DamagedMetaAt returns when [Open] last found a damaged meta page, and so may have lost a transaction. It is zero if that never happened.
func DamagedMetaAt(db *bolt.DB) (time.Time, error) { return Read[time.Time](db, Meta, damagedMetaKey) }
