package store

import (
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

const maxTokens = 256

// StoredToken is a token with the SHA-256 of its secret.
type StoredToken struct {
	inventory.Token
	Hash []byte `json:"hash"`
}

// Reasons why a token cannot be added or removed.
var (
	ErrTokenRefused = errors.New("the token cannot be made")
	ErrNoSuchToken  = errors.New("there is no such token")
)

// Tokens returns the tokens that have been made and not revoked, by name.
func (s *Store) Tokens() (tokens map[string]StoredToken, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		tokens, err = boltfile.All[StoredToken](tx, tokensBucket)
		return err
	})
	return tokens, err
}

// AddToken stores a token whose name is new.
func (s *Store) AddToken(token StoredToken) error {
	return s.update(func(tx *bolt.Tx) error {
		tokens, err := boltfile.All[StoredToken](tx, tokensBucket)
		switch _, taken := tokens[token.Name]; {
		case err != nil:
			return err
		case taken:
			return fmt.Errorf("%w: a token named %s exists; revoke it first", ErrTokenRefused, token.Name)
		case len(tokens) >= maxTokens:
			return fmt.Errorf("%w: there are %d tokens, which is the limit; revoke one", ErrTokenRefused, maxTokens)
		}
		return boltfile.Put(tx, tokensBucket, token.Name, token)
	})
}

// RemoveToken revokes a token, and returns what it was.
func (s *Store) RemoveToken(name string) (removed inventory.Token, err error) {
	err = s.update(func(tx *bolt.Tx) error {
		if removed, err = boltfile.Get[inventory.Token](tx, tokensBucket, name); err != nil {
			return err
		} else if removed.Name == "" {
			return fmt.Errorf("%w as %q", ErrNoSuchToken, name)
		}
		return boltfile.Delete(tx, tokensBucket, name)
	})
	return removed, err
}

// ResumeToken ends a token's suspension, if it has one.
func (s *Store) ResumeToken(name string) (inventory.Token, error) {
	var token StoredToken
	err := s.update(func(tx *bolt.Tx) (err error) {
		if token, err = boltfile.Get[StoredToken](tx, tokensBucket, name); err != nil {
			return err
		} else if token.Name == "" {
			return fmt.Errorf("%w as %q", ErrNoSuchToken, name)
		}
		token.Suspended = false
		return boltfile.Put(tx, tokensBucket, name, token)
	})
	return token.Token, err
}

func suspendAdminTokens(tx *bolt.Tx) error {
	tokens, err := boltfile.All[StoredToken](tx, tokensBucket)
	for name, token := range tokens {
		if token.Role == inventory.Admin {
			token.Suspended = true
			err = errors.Join(err, boltfile.Put(tx, tokensBucket, name, token))
		}
	}
	return err
}
