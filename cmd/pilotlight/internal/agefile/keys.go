package agefile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/unicode/norm"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

// scryptStanza marks a file that is encrypted with a passphrase.
const scryptStanza = "scrypt"

const maxKeyFileBytes = 1 << 20

// A PassphraseFunc gets a passphrase. If it has to ask, each prompt must get the same answer.
type PassphraseFunc func(prompts ...string) (string, error)

// Recipients parses public keys and files of them. If there are none, the recipient is a passphrase.
func Recipients(keys, keyFiles []string, ask PassphraseFunc) (recipients []age.Recipient, err error) {
	for _, key := range keys {
		recipient, err := parseRecipient(strings.TrimSpace(key))
		if err != nil {
			return nil, fmt.Errorf("--recipient: %w", err)
		}
		recipients = append(recipients, recipient)
	}
	for _, path := range keyFiles {
		listed, err := readRecipients(path)
		if err != nil {
			return nil, err
		}
		recipients = append(recipients, listed...)
	}
	if len(recipients) > 0 {
		return recipients, nil
	}
	passphrase, err := ask("Passphrase for the backup: ", "Repeat the passphrase: ")
	if err != nil {
		return nil, err
	}
	recipient, err := age.NewScryptRecipient(normalised(passphrase))
	return []age.Recipient{recipient}, err
}

// normalised gives an accented letter the same bytes, whether it comes from a keyboard or an editor.
func normalised(passphrase string) string { return norm.NFC.String(passphrase) }

func readRecipients(path string) (recipients []age.Recipient, err error) {
	lines, err := readLines(path)
	if err != nil {
		return nil, err
	}
	for i, line := range lines {
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		recipient, err := parseRecipient(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		recipients = append(recipients, recipient)
	}
	if len(recipients) == 0 {
		return nil, fmt.Errorf("%s holds no public key", path)
	}
	return recipients, nil
}

// parseRecipient never quotes a key that it does not know, which may be a secret.
func parseRecipient(key string) (age.Recipient, error) {
	switch {
	case strings.HasPrefix(key, "age1pq1"):
		return age.ParseHybridRecipient(key)
	case strings.HasPrefix(key, "age1"):
		return age.ParseX25519Recipient(key)
	case strings.HasPrefix(key, "ssh-"):
		return agessh.ParseRecipient(key)
	case strings.HasPrefix(key, "AGE-SECRET-KEY-"), strings.Contains(key, "PRIVATE KEY"):
		return nil, errors.New("this is a private key; give the public key instead")
	}
	return nil, errors.New("not a public key that begins with age1, ssh-ed25519 or ssh-rsa; a file of them goes with --recipients-file")
}

// identitiesOf returns the files' keys, and a passphrase that is asked for only if it is needed.
func identitiesOf(keyFiles []string, ask PassphraseFunc) ([]age.Identity, error) {
	identities := []age.Identity{passphraseIdentity(ask)}
	for _, path := range keyFiles {
		lines, err := readLines(path)
		if err != nil {
			return nil, err
		}
		listed, err := parseIdentities(path, strings.Join(lines, "\n"), ask)
		if err != nil {
			return nil, fmt.Errorf("%s is not a private key for age, or for SSH with ed25519 or RSA: %w", path, err)
		}
		identities = append(identities, listed...)
	}
	return identities, nil
}

func parseIdentities(path, text string, ask PassphraseFunc) ([]age.Identity, error) {
	if !strings.Contains(text, "-----BEGIN") {
		return age.ParseIdentities(strings.NewReader(text))
	}
	identity, err := agessh.ParseIdentity([]byte(text))
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		identity, err = agessh.NewEncryptedSSHIdentity(locked.PublicKey, []byte(text), func() ([]byte, error) {
			passphrase, err := ask("Passphrase for " + path + ": ")
			return []byte(passphrase), err
		})
		identity = lockedIdentity{identity, path}
	}
	return []age.Identity{identity}, err
}

// keyError is an error in a key or a passphrase, as opposed to a damaged backup.
type keyError struct{ error }

// lockedIdentity is an SSH key that has a passphrase.
type lockedIdentity struct {
	key  age.Identity
	path string
}

func (l lockedIdentity) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	fileKey, err := l.key.Unwrap(stanzas)
	if err != nil && !errors.Is(err, age.ErrIncorrectIdentity) {
		return nil, keyError{fmt.Errorf("%s: %w", l.path, err)}
	}
	return fileKey, err
}

type passphraseIdentity PassphraseFunc

func (ask passphraseIdentity) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	if !slices.ContainsFunc(stanzas, func(s *age.Stanza) bool { return s.Type == scryptStanza }) {
		return nil, age.ErrIncorrectIdentity
	}
	passphrase, err := ask("Passphrase of the backup: ")
	if err != nil {
		return nil, keyError{err}
	}
	identity, err := age.NewScryptIdentity(normalised(passphrase))
	if err != nil {
		return nil, err
	}
	// We write 18, which takes 256 MiB. A damaged header must not ask for more than an appliance has.
	identity.SetMaxWorkFactor(20)
	return identity.Unwrap(stanzas)
}

// ReadPassphrase returns the one line of a file.
func ReadPassphrase(path string) (string, error) {
	lines, err := readLines(path)
	if err != nil {
		return "", err
	}
	if lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" }); len(lines) != 1 {
		return "", fmt.Errorf("%s has %d lines of text, and should have one: the passphrase", path, len(lines))
	}
	return lines[0], nil
}

// readLines returns a small text file's lines, without the space around them.
func readLines(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(fileutil.NewTextReader(file), maxKeyFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxKeyFileBytes:
		return nil, fmt.Errorf("%s is over %d MiB, too large for a passphrase or a key", path, maxKeyFileBytes>>20)
	case fileutil.FirstBinaryLine(text) > 0:
		return nil, fmt.Errorf("%s is not text in UTF-8; save it as UTF-8", path)
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
	return collect.Map(lines, strings.TrimSpace), nil
}
