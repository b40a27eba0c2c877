package backupfile

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/pilotlight/pilotlight/inventory"
)

// maxPaddingBytes is more than any tar puts after its last file.
const maxPaddingBytes = 1 << 20

var errNotABackup = errors.New("the file is not a backup that Pilotlight wrote")

// verify reads an archive to its end, and holds every file to the manifest.
func verify(archive io.Reader) (inventory.Backup, error) {
	r, err := NewReader(archive)
	if err != nil {
		return inventory.Backup{}, err
	}
	for _, f := range r.Files {
		if err := r.CopyNext(io.Discard, f); err != nil {
			return r.Backup, err
		}
	}
	return r.Backup, r.Finish()
}

// Reader is an archive whose manifest has been read and checked.
type Reader struct {
	Manifest
	plain   io.Reader
	members *tar.Reader
}

// NewReader reads an archive's manifest. Call [Reader.CopyNext] for each of its files, and then [Reader.Finish].
func NewReader(archive io.Reader) (*Reader, error) {
	plain, err := gzip.NewReader(archive)
	if errors.Is(err, gzip.ErrHeader) || errors.Is(err, io.EOF) {
		return nil, errNotABackup
	} else if err != nil {
		return nil, damaged(err)
	}
	r := &Reader{plain: plain, members: tar.NewReader(plain)}
	header, err := r.members.Next()
	switch {
	case errors.Is(err, tar.ErrHeader), errors.Is(err, io.EOF), err == nil && header.Name != ManifestFile:
		return nil, errNotABackup
	case err != nil:
		return nil, damaged(err)
	case header.Size > maxManifestBytes:
		return nil, fmt.Errorf("the backup's %s has %d bytes, and the limit is %d MiB", ManifestFile, header.Size, maxManifestBytes>>20)
	}
	text, err := io.ReadAll(r.members)
	if err != nil {
		return nil, damaged(err)
	}
	r.Manifest, err = ParseManifest(text)
	return r, err
}

// CopyNext copies the next member to out, and fails unless it matches want. Callers take the name
// from the manifest, so a member's own never reaches the file system.
func (r *Reader) CopyNext(out io.Writer, want File) error {
	header, err := r.members.Next()
	if err != nil {
		return damaged(err)
	}
	if header.Name != want.Name || header.Typeflag != tar.TypeReg || header.Size != want.Size {
		return fmt.Errorf("the backup holds %.200q where it should have the plain file %q, of %d bytes",
			header.Name, want.Name, want.Size)
	}
	sink := &watchedWriter{to: out}
	got, err := Describe(want.Name, io.TeeReader(r.members, sink))
	switch {
	case sink.err != nil:
		return sink.err
	case err != nil:
		return damaged(err)
	case got != want:
		return fmt.Errorf("the backup is damaged: %s has the SHA-256 %s, not the expected %.64s", want.Name, got.SHA256, want.SHA256)
	}
	return nil
}

// Finish reads on to the very end, since only there do gzip and the cipher verify the whole archive.
func (r *Reader) Finish() error {
	if header, err := r.members.Next(); err == nil {
		return fmt.Errorf("the backup holds %.200q, which its manifest does not list", header.Name)
	} else if !errors.Is(err, io.EOF) {
		return damaged(err)
	}
	if _, err := io.CopyN(io.Discard, r.plain, maxPaddingBytes); err == nil {
		return errors.New("the backup has extra data after its last file")
	} else if !errors.Is(err, io.EOF) {
		return damaged(err)
	}
	return nil
}

func damaged(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the backup is cut short")
	}
	return fmt.Errorf("the backup is damaged or cut short: %w", err)
}

// watchedWriter keeps a full disk from being taken for a damaged archive.
type watchedWriter struct {
	to  io.Writer
	err error
}

func (w *watchedWriter) Write(p []byte) (n int, err error) {
	n, w.err = w.to.Write(p)
	return n, w.err
}

// Relay copies an archive to out, and fails unless it is whole.
func Relay(out io.Writer, archive io.Reader) (inventory.Backup, error) {
	sink := &watchedWriter{to: out}
	about, err := verify(io.TeeReader(archive, sink))
	if sink.err != nil {
		return about, sink.err
	} else if err != nil {
		return about, fmt.Errorf("bad answer from the daemon: %w", err)
	}
	return about, nil
}
