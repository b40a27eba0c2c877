// Package fileutil reads the text files that users write, and writes files durably.
package fileutil

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewTextReader converts to UTF-8 by the byte-order mark, and drops the mark. Input without a mark passes unchanged.
func NewTextReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Text is [NewTextReader] for a file in memory.
func Text(raw []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw) // Broken UTF-16 becomes U+FFFD, not an error.
	return text
}

// FirstBinaryLine returns the number of the first line that has invalid UTF-8 or a NUL, or 0 if there is none.
func FirstBinaryLine(text []byte) int {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return number
		}
	}
	return 0
}

// SyncDir flushes a directory, so that files created or renamed in it survive a power cut.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Create writes a file and syncs it, and makes the directories above it. flag is [os.O_EXCL] or [os.O_TRUNC].
func Create(path string, flag int, mode, dirMode fs.FileMode, fill func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), dirMode); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, mode)
	if err != nil {
		return err
	}
	if err = fill(file); err == nil {
		err = file.Sync()
	}
	return cmp.Or(err, file.Close())
}

// Replace has fill write a temporary file beside path, and renames that to path only if fill succeeds.
func Replace(path string, mode fs.FileMode, fill func(*os.File) error) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if err := fill(file.File); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// CopyFrom returns a fill function for [Create] that writes all of content.
func CopyFrom(content io.Reader) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := io.Copy(out, content)
		return err
	}
}

// ReadAtMost returns the first limit bytes of a file, or all of a shorter one.
func ReadAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// SHA256 returns a file's hash, in hex.
func SHA256(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}
