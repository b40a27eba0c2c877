package boltfile

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"
)

// bbolt has no checksum for data. So each bucket's sequence number, which is written
// with the bucket anyway, holds the sum of its records' checksums. That tells of a
// record that has changed, gone or come back.

func checksum(bucket string, key, value []byte) uint64 {
	if value == nil {
		return 0
	}
	sum := crc32.ChecksumIEEE([]byte(bucket))
	return uint64(crc32.Update(crc32.Update(sum, crc32.IEEETable, key), crc32.IEEETable, value))
}

// sumAfter returns the bucket's sum as it will be once key has value, or none.
func sumAfter(b *bolt.Bucket, bucket string, key, value []byte) uint64 {
	return b.Sequence() - checksum(bucket, key, b.Get(key)) + checksum(bucket, key, value)
}

// verify leaves bbolt's own check to the last, since a fault in its goroutine cannot be caught.
func verify(tx *bolt.Tx, buckets []string) (err error) {
	for _, name := range buckets {
		if err := verifyBucket(tx, name); err != nil {
			return err
		}
	}
	for fault := range tx.Check(bolt.WithKVStringer(unread{})) {
		err = cmp.Or(err, fault)
	}
	return err
}

// unread keeps bbolt's check from quoting a key, whose length may be the damage.
type unread struct{}

func (unread) KeyToString([]byte) string   { return "?" }
func (unread) ValueToString([]byte) string { return "?" }

// VerifySums checks every bucket of an open file against its checksum.
func VerifySums(tx *bolt.Tx) error {
	return recoverCrash(func() error {
		return tx.ForEach(func(name []byte, _ *bolt.Bucket) error { return verifyBucket(tx, string(name)) })
	})
}

// recoverCrash turns a crash into an error. bbolt trusts its pages: it panics at some
// damage, and reads past its mapping at other.
func recoverCrash(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return read()
}

func verifyBucket(tx *bolt.Tx, name string) error {
	b := tx.Bucket([]byte(name))
	if b == nil {
		return fmt.Errorf("the bucket %s is missing", name)
	}
	var sum uint64
	err := b.ForEach(func(key, value []byte) error {
		sum += checksum(name, key, value)
		if !bytes.Equal(b.Get(key), value) {
			return fmt.Errorf("the index of the bucket %s does not match its records", name)
		}
		return nil
	})
	if err == nil && sum != b.Sequence() {
		return fmt.Errorf("the bucket %s does not match its checksum", name)
	}
	return err
}
