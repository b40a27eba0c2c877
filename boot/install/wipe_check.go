package install

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/inventory"
)

// Reading a whole disk would take as long again as zeroing it, so the check goes by samples: these, and the disk's end.
const checkSamples = 1024

// marker fills a sample, and divides every size of sector.
const marker = "pilotlight: not erased yet.....\n"

// A wipeCheck writes markers to a disk before it is erased, and looks for them afterwards. That
// catches a drive which reports success and does nothing, whatever an erased block of it reads as.
type wipeCheck struct {
	// device and buffer are for direct I/O, since the page cache knows nothing of what a drive erases by itself.
	device  *os.File
	buffer  []byte
	offsets []int64
	marked  int
}

func openCheck(disk inventory.Disk) (*wipeCheck, error) {
	length := min(sampleBytes, disk.SizeBytes)
	c := &wipeCheck{}
	for i := range int64(checkSamples) {
		c.offsets = append(c.offsets, min(disk.SizeBytes/checkSamples*i&^(sampleBytes-1), disk.SizeBytes-length))
	}
	c.offsets = slices.Compact(append(c.offsets, disk.SizeBytes-length))

	var err error
	if c.device, err = os.OpenFile(disk.Path, os.O_RDWR|unix.O_DIRECT, 0); err != nil {
		return nil, err
	}
	// A mapping is aligned as direct I/O demands.
	if c.buffer, err = unix.Mmap(-1, 0, int(length), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err != nil {
		return nil, errors.Join(err, c.device.Close())
	}
	return c, nil
}

func (c *wipeCheck) close() {
	_ = unix.Munmap(c.buffer)
	_ = c.device.Close()
}

// mark writes the samples that lie at or after an offset, and reads them back: the absence of a marker that never was proves nothing.
func (c *wipeCheck) mark(from int64) error {
	first, _ := slices.BinarySearch(c.offsets, from)
	markers := bytes.Repeat([]byte(marker), len(c.buffer)/len(marker))
	copy(c.buffer, markers)
	for _, offset := range c.offsets[first:] {
		if _, err := c.device.WriteAt(c.buffer, offset); err != nil {
			return fmt.Errorf("write a marker at byte %d: %w", offset, err)
		}
	}
	if err := c.device.Sync(); err != nil {
		return err
	}
	c.marked = len(c.offsets) - first
	return c.expect(c.offsets[first:], "does not give back the marker that was written", func() bool { return bytes.Equal(c.buffer, markers) })
}

// verify returns what it has found. A drive's own erase may leave zeros, ones or noise.
func (c *wipeCheck) verify(wantZeros bool) (string, error) {
	if err := c.expect(c.offsets, "still has a marker", func() bool { return !bytes.Contains(c.buffer, []byte(marker)) }); err != nil {
		return "", err
	}
	found := fmt.Sprintf("%d markers are gone", c.marked)
	if !wantZeros {
		return found, nil
	}
	// The places between the markers have held the disk's own data.
	offsets := slices.Clone(c.offsets)
	for i, next := range c.offsets[1:] {
		offsets = append(offsets, (c.offsets[i]+next)/2&^(sampleBytes-1))
	}
	slices.Sort(offsets)
	offsets = slices.Compact(offsets)
	if err := c.expect(offsets, "does not read as zeros", func() bool { return slices.Max(c.buffer) == 0 }); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s, and %d samples read as zeros", found, len(offsets)), nil
}

// expect reads each sample into the buffer, and fails at the first that is not good.
func (c *wipeCheck) expect(offsets []int64, fault string, good func() bool) error {
	for _, offset := range offsets {
		if _, err := c.device.ReadAt(c.buffer, offset); err != nil {
			return fmt.Errorf("read back byte %d: %w", offset, err)
		}
		if !good() {
			return fmt.Errorf("the disk %s at byte %d", fault, offset)
		}
	}
	return nil
}
