package boltfile

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"os"
	"runtime"
	"sync"
	"weak"

	bolt "go.etcd.io/bbolt"
	"k8s.io/utils/lru"
)

// Every value but the format number is sealed with AES-256-GCM, so that no caller has to
// know which can hold a secret. Buckets' and records' names are plain, and checksums are of
// the sealed bytes, so damage is told from a wrong key.

// KeyBytes is the size of a key.
const KeyBytes = 32

// ErrWrongKey means that a sound file was sealed with another key.
var ErrWrongKey = errors.New("the key does not open the database")

// keyCheckKey is in the meta bucket, so that even an empty file has a value to try a key on.
const keyCheckKey = "key-check"

// A handle is what this package keeps beside an open database.
type handle struct {
	file   *os.File
	aead   cipher.AEAD
	shared *lru.Cache
}

// handles lets a transaction find its key, since bbolt has no field for a caller's data.
var handles sync.Map // weak.Pointer[bolt.DB]: handle

func attach(db *bolt.DB, file *os.File, aead cipher.AEAD) {
	key := weak.Make(db)
	handles.Store(key, handle{file, aead, lru.New(sharedValues)})
	runtime.AddCleanup(db, func(key weak.Pointer[bolt.DB]) { handles.Delete(key) }, key)
}

func handleOf(db *bolt.DB) handle {
	h, _ := handles.Load(weak.Make(db))
	return h.(handle)
}

func newAEAD(key []byte) (cipher.AEAD, error) {
	if len(key) != KeyBytes {
		return nil, ErrWrongKey
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func isPlain(bucket, key string) bool { return bucket == Meta && key == formatKey }

// place binds a sealed value to its record, so that it opens in no other.
func place(bucket, key string) []byte { return []byte(bucket + "/" + key) }

func seal(tx *bolt.Tx, bucket, key string, plain []byte) []byte {
	if isPlain(bucket, key) {
		return plain
	}
	return handleOf(tx.DB()).aead.Seal(nil, nil, plain, place(bucket, key))
}

func unseal(tx *bolt.Tx, bucket, key string, stored []byte) ([]byte, error) {
	if isPlain(bucket, key) {
		return stored, nil
	}
	return handleOf(tx.DB()).aead.Open(nil, nil, stored, place(bucket, key))
}

// CheckKey returns [ErrWrongKey] unless the file is sealed with key.
func CheckKey(tx *bolt.Tx, key []byte) error {
	aead, err := newAEAD(key)
	if err != nil {
		return err
	}
	if _, err := aead.Open(nil, nil, tx.Bucket([]byte(Meta)).Get([]byte(keyCheckKey)), place(Meta, keyCheckKey)); err != nil {
		return ErrWrongKey
	}
	return nil
}
