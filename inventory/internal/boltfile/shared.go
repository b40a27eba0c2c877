package boltfile

import bolt "go.etcd.io/bbolt"

// sharedValues is how many decoded values are kept: the states and timelines of a rack's busy machines.
const sharedValues = 256

// A version tells one write of a value from every other. It is the random nonce with which the sealed bytes begin.
type version [12]byte

// GetShared is [Get] for a value that is read at every pass, and so is decoded once. Callers must not change what it points at.
func GetShared[T any](tx *bolt.Tx, bucket, key string) (value T, err error) {
	stored, shared := tx.Bucket([]byte(bucket)).Get([]byte(key)), handleOf(tx.DB()).shared
	if len(stored) < len(version{}) {
		return Get[T](tx, bucket, key)
	}
	if known, found := shared.Get(version(stored)); found {
		return known.(T), nil
	}
	if value, err = Get[T](tx, bucket, key); err == nil {
		shared.Add(version(stored), value)
	}
	return value, err
}

// PutShared is [Put] for a value that [GetShared] will read.
func PutShared[T any](tx *bolt.Tx, bucket, key string, value T) error {
	err := Put(tx, bucket, key, value)
	if err == nil {
		handleOf(tx.DB()).shared.Add(version(tx.Bucket([]byte(bucket)).Get([]byte(key))), value)
	}
	return err
}
