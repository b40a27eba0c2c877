// Package journal makes records durable with one sync, where a database
// transaction takes two.
//
// The file has a fixed size, and is only ever overwritten, so no sync waits for
// the file system's own journal. A record is its length, a checksum and its
// bytes. The checksum also covers an epoch, which the caller keeps elsewhere: to
// change that is to empty the journal, with no write to it.
//
// A trailer says where the records end. It is written after each record, and
// synced with it. So a killed process never leaves it ahead of the records, and
// records that stop short of it have been damaged. A power cut during a sync can
// look the same, and is reported as damage too.
package journal

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

const (
	// recordBytes is the room for records. The trailer comes after it.
	recordBytes  = 1 << 20
	headerBytes  = 8
	trailerBytes = 12

	// Closed is the epoch of a journal that holds nothing, whatever has become of its file.
	Closed = ""
	// trailedPrefix begins every epoch whose file has a trailer. The first release wrote none.
	trailedPrefix = "2-"
)

// ErrFull is returned for a record that has no room before the next [Journal.Restart].
var ErrFull = errors.New("the journal is full")

// NewEpoch returns one that has never been used.
func NewEpoch() string { return trailedPrefix + rand.Text() }

// Journal is not safe for concurrent use.
type Journal struct {
	path string
	// file is nil until it has its full size and a trailer.
	file  *os.File
	epoch string
	end   int64
}

// Open returns the journal at path, and what it holds of that epoch. It is full until
// it has been restarted. Until then a damaged file is left as it is, for the next Open to find.
func Open(path, epoch string) (*Journal, Contents, error) {
	content, err := os.ReadFile(path)
	missing := errors.Is(err, fs.ErrNotExist)
	if err != nil && !missing {
		return nil, Contents{}, err
	}
	j, contents := &Journal{path: path, epoch: epoch, end: recordBytes}, parse(content, missing, epoch)
	if contents.Damage == "" {
		_ = j.prepare() // On a full disk the journal stays full. Restart tries again.
	}
	return j, contents, nil
}

// prepare opens the file, and gives it the room and the trailer that it lacks.
func (j *Journal) prepare() error {
	file, err := os.OpenFile(j.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	content := make([]byte, recordBytes+trailerBytes)
	size, _ := file.ReadAt(content, 0) // What cannot be read is written.
	if _, _, valid := readTrailer(content); !valid {
		copy(content[recordBytes:], trailer(Closed, 0))
		from := min(size, recordBytes)
		_, err = file.WriteAt(content[from:], int64(from))
		err = errors.Join(err, file.Sync(), fileutil.SyncDir(filepath.Dir(j.path)))
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	j.file = file
	return nil
}

func checksum(epoch string, record []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(epoch)), crc32.IEEETable, record)
}

// trailer is the epoch's checksum, the end of its records, and a checksum of both.
func trailer(epoch string, end int64) []byte {
	fields := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, checksum(epoch, nil)), uint32(end))
	return binary.BigEndian.AppendUint32(fields, crc32.ChecksumIEEE(fields))
}

// Epoch returns the one that was last opened or restarted.
func (j *Journal) Epoch() string { return j.epoch }

// Restart begins an epoch, which must be new or [Closed], and already stored.
func (j *Journal) Restart(epoch string) {
	j.epoch, j.end = epoch, recordBytes
	if epoch != Closed && (j.file != nil || j.prepare() == nil) {
		j.end = 0
	}
}

// Append returns once the record is on disk. After a failure the journal is full.
func (j *Journal) Append(record []byte) error {
	start, end := j.end, j.end+headerBytes+int64(len(record))
	j.end = recordBytes
	if end > recordBytes {
		return ErrFull
	}
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(record))), checksum(j.epoch, record))
	if _, err := j.file.WriteAt(append(header, record...), start); err != nil {
		return err
	}
	if _, err := j.file.WriteAt(trailer(j.epoch, end), recordBytes); err != nil {
		return err
	}
	if err := unix.Fdatasync(int(j.file.Fd())); err != nil {
		return os.NewSyscallError("fdatasync", err)
	}
	j.end = end
	return nil
}

// Close releases the file. Every record has been synced, so nothing can be lost.
func (j *Journal) Close() {
	if j.file != nil {
		_ = j.file.Close()
	}
}
