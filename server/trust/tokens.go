package trust

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
)

const minTokenLength = 16

// The two tokens that are not in the database.
var (
	adminToken = inventory.Token{Name: "admin", Role: inventory.Admin}
	pageToken  = inventory.Token{Name: "local-page", Role: inventory.ReadOnly}
)

// ErrBuiltIn is returned for a token that can be neither made nor revoked.
var ErrBuiltIn = errors.New("the token is built in; to replace the admin token, remove admin.token and restart the daemon")

// Tokens are the operators' credentials. Secrets are random, so a plain hash keeps them safe.
type Tokens struct {
	store   *store.Store
	builtIn []store.StoredToken
	page    string
}

// OpenTokens reads the first admin token from its file, which it creates if need be.
func OpenTokens(db *store.Store, adminPath string) (*Tokens, error) {
	admin, err := readAdminToken(adminPath)
	page := rand.Text()
	return &Tokens{db, []store.StoredToken{hashed(adminToken, admin), hashed(pageToken, page)}, page}, err
}

func readAdminToken(path string) (string, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		token := rand.Text()
		return token, renameio.WriteFile(path, []byte(token+"\n"), 0o600)
	} else if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(content))
	if len(token) < minTokenLength {
		return "", fmt.Errorf("%s holds fewer than %d characters; remove it to have a new token made", path, minTokenLength)
	}
	return token, nil
}

func hashed(token inventory.Token, secret string) store.StoredToken {
	hash := sha256.Sum256([]byte(secret))
	return store.StoredToken{Token: token, Hash: hash[:]}
}

// Page returns the read-only secret for a status page on the appliance itself. It ends with the process.
func (t *Tokens) Page() string { return t.page }

// Identify returns the token whose secret this is. It compares with every one, in constant time.
// A suspended token is returned, but is not valid.
func (t *Tokens) Identify(secret string) (token inventory.Token, valid bool) {
	stored, _ := t.store.Tokens() // If the database fails, the admin token still shows why.
	offered := hashed(token, secret).Hash
	for _, candidate := range slices.AppendSeq(slices.Clone(t.builtIn), maps.Values(stored)) {
		if subtle.ConstantTimeCompare(offered, candidate.Hash) == 1 {
			token, valid = candidate.Token, !candidate.Suspended
		}
	}
	return token, valid
}

// List returns the admin token and those that have been made, by name.
func (t *Tokens) List() ([]inventory.Token, error) {
	stored, err := t.store.Tokens()
	tokens := []inventory.Token{adminToken}
	for _, token := range stored {
		tokens = append(tokens, token.Token)
	}
	slices.SortFunc(tokens, func(a, b inventory.Token) int { return cmp.Compare(a.Name, b.Name) })
	return tokens, err
}

// Make returns a new token and its secret, which is kept nowhere.
func (t *Tokens) Make(name string, role inventory.Access) (token inventory.Token, secret string, err error) {
	if name == adminToken.Name || name == pageToken.Name {
		return token, "", fmt.Errorf("%s: %w", name, ErrBuiltIn)
	}
	token, secret = inventory.Token{Name: name, Role: role, Created: time.Now().UTC().Truncate(time.Second)}, rand.Text()
	return token, secret, t.store.AddToken(hashed(token, secret))
}

// Revoke ends a token at once.
func (t *Tokens) Revoke(name string) (inventory.Token, error) {
	if name == adminToken.Name || name == pageToken.Name {
		return inventory.Token{}, fmt.Errorf("%s: %w", name, ErrBuiltIn)
	}
	return t.store.RemoveToken(name)
}

// Resume lets a token that a restore has suspended work again.
func (t *Tokens) Resume(name string) (inventory.Token, error) {
	if name == adminToken.Name {
		return adminToken, nil // It is never suspended.
	}
	return t.store.ResumeToken(name)
}
