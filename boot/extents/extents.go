// Package extents keeps a disk image in a form that is quick to write. Flatcar's is 94% zeros, and comes only as bzip2.
//
// The form is an uncompressed zip file. Each member is a run of data, named by its offset in the image, and the
// archive's comment is the image's size. All that lies between the members is zeros.
package extents

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// blockBytes is the smallest gap that is worth a request of its own to the disk.
const blockBytes = 64 << 10

var zeroBlock [blockBytes]byte

// Pack reads a raw disk image to its end, and writes its extents to out.
func Pack(out io.Writer, image io.Reader) error {
	archive := zip.NewWriter(out)
	var member io.Writer
	var block bytes.Buffer
	var offset int64
	for ; ; offset += int64(block.Len()) {
		block.Reset()
		// io.ReadFull would take a compressed stream that is cut short for a short last block.
		if _, err := block.ReadFrom(io.LimitReader(image, blockBytes)); err != nil {
			return err
		}
		if block.Len() == 0 {
			break
		}
		if offset > 0 && bytes.Equal(block.Bytes(), zeroBlock[:block.Len()]) {
			member = nil
			continue
		}
		// The first block holds the partition table. It is an extent of its own, so that it can be written last.
		if member == nil || offset == blockBytes {
			var err error
			if member, err = archive.CreateHeader(&zip.FileHeader{Name: strconv.FormatInt(offset, 10)}); err != nil {
				return err
			}
		}
		if _, err := member.Write(block.Bytes()); err != nil {
			return err
		}
	}
	if offset == 0 {
		return errors.New("the image is empty")
	}
	return errors.Join(archive.SetComment(strconv.FormatInt(offset, 10)), archive.Close())
}

// A span is a range of bytes on a disk.
type span struct{ start, length int64 }

func (s span) end() int64 { return s.start + s.length }

type extent struct {
	span
	*zip.File
}

// An Image is a file that [Pack] has written.
type Image struct {
	io.Closer
	size int64
	// The data and the gaps together cover the image.
	data []extent
	gaps []span
}

// Open reads an image's table of extents.
func Open(path string) (*Image, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, fmt.Errorf("open the disk image %s: %w", path, err)
	}
	image := &Image{Closer: archive}
	if err := image.readTable(&archive.Reader); err != nil {
		return nil, errors.Join(fmt.Errorf("the disk image %s is damaged: %w", path, err), archive.Close())
	}
	return image, nil
}

func (i *Image) readTable(archive *zip.Reader) (err error) {
	if i.size, err = strconv.ParseInt(archive.Comment, 10, 64); err != nil {
		return err
	}
	var covered int64
	skipTo := func(offset int64) {
		if offset > covered {
			i.gaps = append(i.gaps, span{covered, offset - covered})
		}
	}
	for _, file := range archive.File {
		start, err := strconv.ParseInt(file.Name, 10, 64)
		if err != nil || start < covered || start > i.size || file.UncompressedSize64 > uint64(i.size-start) {
			return fmt.Errorf("its extent %q is out of place", file.Name)
		}
		skipTo(start)
		next := extent{span{start, int64(file.UncompressedSize64)}, file}
		i.data, covered = append(i.data, next), next.end()
	}
	if len(i.data) == 0 || i.data[0].start != 0 {
		return errors.New("it has no partition table")
	}
	skipTo(i.size)
	return nil
}
