package machine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// diskSize has room for the real Flatcar, as the appliance demands.
	diskSize = 8 << 30
	// fullDiskSize also has room for real container images. Flatcar's own partitions take 6 GiB.
	fullDiskSize = 32 << 30
)

func (h Hardware) diskBytes() int64 {
	if h.FullSize {
		return fullDiskSize
	}
	return diskSize
}

// drives is how a VM's disks are attached.
type drives struct {
	// WriteRate, if set, limits each disk to so many bytes a second, from the next boot on.
	WriteRate int

	otherSerials []string
	boots        int
}

func createDisk(path string, size int64) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	return os.Truncate(path, size)
}

// Disk returns the path of the disk's file.
func (m *Machine) Disk() string { return filepath.Join(m.dir, "disk.img") }

func (m *Machine) otherDisk(serial string) string { return filepath.Join(m.dir, serial+".img") }

// AddDisk gives a VM another blank disk, which does not boot, and returns the path of its file.
func (m *Machine) AddDisk(serial string) (string, error) {
	m.otherSerials = append(m.otherSerials, serial)
	return m.otherDisk(serial), createDisk(m.otherDisk(serial), diskSize)
}

// shuffleDisks returns QEMU's options for the next boot, at which every disk has another name than at the last.
func (m *Machine) shuffleDisks() (options []string) {
	m.boots++
	serials := append([]string{m.DiskSerial}, m.otherSerials...)
	first := m.boots % len(serials)
	for _, serial := range slices.Concat(serials[first:], serials[:first]) {
		file, bootIndex := m.otherDisk(serial), ""
		if serial == m.DiskSerial {
			file, bootIndex = m.Disk(), ",bootindex=2"
		}
		drive := fmt.Sprintf("if=none,id=%s,format=raw,cache=unsafe,throttling.bps-write=%d,file=%s", serial, m.WriteRate, file)
		if m.FullSize {
			drive += ",discard=unmap,detect-zeroes=unmap" // Flatcar's image is mostly zeros, which need not fill the host's disk.
		}
		options = append(options,
			"-drive", drive,
			"-device", fmt.Sprintf("virtio-blk-pci,drive=%s,serial=%[1]s%s", serial, bootIndex))
	}
	return options
}

// DiskSum hashes the whole disk.
func (m *Machine) DiskSum() (string, error) { return Sum(m.Disk()) }

// Sum hashes a disk's file: each megabyte that is not all zeros, and where it is.
// It skips the holes, which would take a minute to read.
func Sum(path string) (string, error) {
	disk, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer disk.Close()
	const chunk = 1 << 20
	hash, buffer := sha256.New(), make([]byte, chunk)
	for offset := int64(0); ; offset += chunk {
		if offset, err = disk.Seek(offset, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			return fmt.Sprintf("%x", hash.Sum(nil)), nil
		} else if err != nil {
			return "", err
		}
		offset -= offset % chunk
		n, err := disk.ReadAt(buffer, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		if slices.Max(buffer[:n]) != 0 {
			fmt.Fprintln(hash, offset)
			hash.Write(buffer[:n])
		}
	}
}
