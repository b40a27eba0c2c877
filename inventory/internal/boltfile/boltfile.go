// Package boltfile keeps sealed JSON values in a bbolt file that knows its own format
// version, and notices damage. Every write must go through [Put] or [Delete].
package boltfile

import (
	"encoding/json"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

// Meta is the bucket for values of which there is only one.
const Meta = "meta"

// Get returns the value stored under key, or the zero T if there is none.
func Get[T any](tx *bolt.Tx, bucket, key string) (value T, err error) {
	if stored := tx.Bucket([]byte(bucket)).Get([]byte(key)); stored != nil {
		if stored, err = unseal(tx, bucket, key, stored); err == nil {
			err = json.Unmarshal(stored, &value)
		}
		if err != nil {
			err = fmt.Errorf("damaged record %s/%s: %w", bucket, key, err)
		}
	}
	return value, err
}

// Read is [Get] in a transaction of its own.
func Read[T any](db *bolt.DB, bucket, key string) (value T, err error) {
	err = db.View(func(tx *bolt.Tx) (err error) {
		value, err = Get[T](tx, bucket, key)
		return err
	})
	return value, err
}

// All returns every value in the bucket, by key.
func All[T any](tx *bolt.Tx, bucket string) (map[string]T, error) {
	values := map[string]T{}
	err := tx.Bucket([]byte(bucket)).ForEach(func(key, _ []byte) (err error) {
		values[string(key)], err = Get[T](tx, bucket, string(key))
		return err
	})
	return values, err
}

// Put stores value under key.
func Put(tx *bolt.Tx, bucket, key string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return putEncoded(tx, bucket, key, encoded)
}

func putEncoded(tx *bolt.Tx, bucket, key string, encoded []byte) error {
	b, sealed := tx.Bucket([]byte(bucket)), seal(tx, bucket, key, encoded)
	sum := sumAfter(b, bucket, []byte(key), sealed)
	if err := b.Put([]byte(key), sealed); err != nil {
		return err
	}
	return b.SetSequence(sum)
}

// Delete removes key, if it is there.
func Delete(tx *bolt.Tx, bucket, key string) error {
	b := tx.Bucket([]byte(bucket))
	sum := sumAfter(b, bucket, []byte(key), nil)
	if err := b.Delete([]byte(key)); err != nil {
		return err
	}
	return b.SetSequence(sum)
}
