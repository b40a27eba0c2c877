// Package fileutil reads the text files that users write, and makes changes to a directory durable.
package fileutil

import (
	"bytes"
	"errors"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewTextReader converts to UTF-8 by the byte-order mark, and drops the mark. Input without a mark passes unchanged.
func NewTextReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Text is [NewTextReader] for a file in memory.
func Text(raw []byte) []byte {
	text, _ := io.ReadAll(NewTextReader(bytes.NewReader(raw))) // Broken UTF-16 becomes U+FFFD, not an error.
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
