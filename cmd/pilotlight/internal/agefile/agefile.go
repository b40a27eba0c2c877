// Package agefile encrypts and decrypts backup files with age, to public keys or a passphrase.
package agefile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

// ageMagic begins every file in age's format.
const ageMagic = "age-encryption.org/"

// CheckReplaceable refuses a path that holds anything but a backup, so that a typo cannot overwrite a rack file or a key.
func CheckReplaceable(path string) error {
	if path == "" || path == "-" {
		return errors.New("--output must name a file; a backup cannot be written to standard output")
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file; give --output a file name", path)
	}
	start, err := fileutil.ReadAtMost(path, int64(len(ageMagic)))
	if err == nil && len(start) > 0 && string(start) != ageMagic {
		return fmt.Errorf("%s is not a backup, and so is not replaced; remove it, or choose another name", path)
	}
	return err
}

// Write encrypts what fill writes. The file at path is replaced only once the new one is complete.
func Write(path string, recipients []age.Recipient, fill func(io.Writer) error) error {
	err := fileutil.Replace(path, 0o600, func(file *os.File) error {
		sealed, err := age.Encrypt(file, recipients...)
		if err != nil {
			return err
		}
		if err := fill(sealed); err != nil {
			return err
		}
		return sealed.Close()
	})
	if err != nil {
		return err
	}
	_ = fileutil.SyncDir(filepath.Dir(path)) // Some network file systems cannot, and the file is whole under either name.
	return nil
}

// Decrypt returns the archive in an encrypted file. Damage further in shows when that is read.
func Decrypt(file *os.File, keyFiles []string, ask PassphraseFunc) (io.Reader, error) {
	sealed := bufio.NewReader(file)
	if start, err := sealed.Peek(len(ageMagic)); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if string(start) != ageMagic {
		return nil, fmt.Errorf("%s is not a file that `pilotlight backup` wrote", file.Name())
	}
	identities, err := identitiesOf(keyFiles, ask)
	if err != nil {
		return nil, err
	}
	archive, err := age.Decrypt(sealed, identities...)
	mismatch, noMatch := errors.AsType[*age.NoIdentityMatchError](err)
	_, badKey := errors.AsType[keyError](err)
	switch {
	case err == nil || badKey:
		return archive, err
	case !noMatch:
		return nil, fmt.Errorf("%s is damaged or cut short: %w", file.Name(), err)
	case slices.Contains(mismatch.StanzaTypes, scryptStanza):
		return nil, fmt.Errorf("the passphrase does not open %s", file.Name())
	case len(keyFiles) == 0:
		return nil, fmt.Errorf("%s is encrypted to public keys; give a matching private key with --identity", file.Name())
	}
	return nil, fmt.Errorf("%s is not encrypted to any key in %s", file.Name(), strings.Join(keyFiles, " or "))
}
