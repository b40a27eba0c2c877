package extents

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// tailBytes at the disk's end hold an old backup GPT, and the labels of ZFS and md. Flatcar's installer clears as much.
	tailBytes = 512 << 10
	// zeroBytes is zeroed in one call, which cannot be interrupted.
	zeroBytes = 1 << 30
	// sampleEvery spaces the blocks of a gap that are read back. All of them would take a hard disk most of a minute.
	sampleEvery = 32 << 20
	bufferBytes = 1 << 20
)

// CheckFits returns an error if the image is larger than a disk of that size.
func (i *Image) CheckFits(diskBytes int64) error {
	if i.size > diskBytes {
		return fmt.Errorf("the image has %d bytes and the disk only %d; name a larger disk", i.size, diskBytes)
	}
	return nil
}

// Write leaves the disk as flatcar-install would, whatever it held, and reads it back.
// The partition table goes first and comes last, so a disk whose write was cut short does not boot.
func (i *Image) Write(ctx context.Context, disk *os.File) error {
	size, err := disk.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if err := i.CheckFits(size); err != nil {
		return err
	}
	table, tail := i.data[0], min(tailBytes, size)
	if err := zero(ctx, disk, table.span, span{size - tail, tail}); err != nil {
		return err
	}
	if err := zero(ctx, disk, i.gaps...); err != nil {
		return err
	}
	if err := write(ctx, disk, i.data[1:]...); err != nil {
		return err
	}
	if err := write(ctx, disk, table); err != nil {
		return err
	}
	return i.readBack(ctx, disk)
}

// zero has the drive clear the spans or, if it has no command for that, the kernel write zeros. On a block device
// this is BLKZEROOUT. A discard would not do: dm-verity covers the zeros of /usr too.
func zero(ctx context.Context, disk *os.File, spans ...span) error {
	for _, s := range spans {
		for start := s.start; start < s.end() && ctx.Err() == nil; start += zeroBytes {
			err := unix.Fallocate(int(disk.Fd()), unix.FALLOC_FL_ZERO_RANGE|unix.FALLOC_FL_KEEP_SIZE, start, min(zeroBytes, s.end()-start))
			if err != nil {
				return fmt.Errorf("zero %s from byte %d: %w", disk.Name(), start, err)
			}
		}
	}
	return syncUnlessEnded(ctx, disk)
}

func write(ctx context.Context, disk *os.File, extents ...extent) error {
	buffer := make([]byte, bufferBytes)
	for _, e := range extents {
		if ctx.Err() != nil {
			break
		}
		data, err := e.Open()
		if err == nil {
			_, err = io.CopyBuffer(io.NewOffsetWriter(disk, e.start), data, buffer)
		}
		if err != nil {
			return fmt.Errorf("copy the image's data from byte %d: %w", e.start, err)
		}
	}
	return syncUnlessEnded(ctx, disk)
}

func syncUnlessEnded(ctx context.Context, disk *os.File) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return disk.Sync()
}

// readBack checks all the data, and samples of the zeros, on the drive itself rather than in the page cache.
func (i *Image) readBack(ctx context.Context, disk *os.File) error {
	if err := unix.Fadvise(int(disk.Fd()), 0, 0, unix.FADV_DONTNEED); err != nil {
		return fmt.Errorf("drop the cache of %s: %w", disk.Name(), err)
	}
	buffer := make([]byte, bufferBytes)
	for _, e := range i.data {
		sum := crc32.NewIEEE()
		if _, err := io.CopyBuffer(sum, io.NewSectionReader(disk, e.start, e.length), buffer); err != nil {
			return err
		}
		if sum.Sum32() != e.CRC32 {
			return misread(disk, e.span)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	for _, gap := range i.gaps {
		for start := gap.start; start < gap.end(); start += sampleEvery {
			sample := buffer[:min(blockBytes, gap.end()-start)]
			if _, err := disk.ReadAt(sample, start); err != nil {
				return err
			}
			if !bytes.Equal(sample, zeroBlock[:len(sample)]) {
				return misread(disk, span{start, int64(len(sample))})
			}
		}
	}
	return nil
}

func misread(disk *os.File, s span) error {
	return fmt.Errorf("%s does not give back what was written to bytes %d to %d; check the drive, its cable and the machine's memory",
		disk.Name(), s.start, s.end())
}
