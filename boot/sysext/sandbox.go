package sysext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// The squashfs library and its decompressors allocate whatever an image claims to need, and Go cannot
// recover from running out of memory. So this program starts itself again to read each image, under limits.
const (
	readerName = "pilotlight-sysext-reader"
	// readerMemory is on top of the address space that the runtime reserves as it starts.
	readerMemory  = 256 << 20
	readerSeconds = 2
	// maxListingBytes bounds what the daemon keeps of an image.
	maxListingBytes = 4 << 20
)

// It is done in init, so that any program which links this package can be the reader.
func init() {
	if len(os.Args) != 1 || os.Args[0] != readerName {
		return
	}
	if err := serveListing(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// ReadSquashfs reads an image in the format of the bakery's. It fails for any other.
func ReadSquashfs(raw *os.File) (Image, error) {
	reader := &exec.Cmd{Path: "/proc/self/exe", Args: []string{readerName}, Stdin: raw}
	output, err := reader.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		reason, _, _ := strings.Cut(string(bytes.TrimSpace(failed.Stderr)), "\n")
		return Image{}, fmt.Errorf("not a valid squashfs (%w): %.200s", err, reason)
	} else if err != nil {
		return Image{}, err
	}
	var image Image
	err = json.Unmarshal(output, &image)
	return image, err
}

// serveListing reads the image on standard input, and writes its listing to standard output.
func serveListing() error {
	if err := limitSelf(); err != nil {
		return err
	}
	info, err := os.Stdin.Stat()
	if err != nil {
		return err
	}
	image, err := parseSquashfs(os.Stdin, info.Size())
	if err != nil {
		return err
	}
	text, err := json.Marshal(image)
	if err != nil {
		return err
	}
	if len(text) > maxListingBytes {
		return fmt.Errorf("the image's listing takes more than %d MiB", maxListingBytes>>20)
	}
	_, err = os.Stdout.Write(text)
	return err
}

func limitSelf() error {
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	stat, err := self.Stat()
	if err != nil {
		return err
	}
	lower := func(resource int, limit uint64) error {
		var present syscall.Rlimit
		if err := syscall.Getrlimit(resource, &present); err != nil {
			return err
		}
		limit = min(limit, present.Cur)
		return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: limit, Max: limit})
	}
	return errors.Join(
		lower(syscall.RLIMIT_AS, uint64(stat.VirtualMemory())+readerMemory),
		lower(syscall.RLIMIT_CPU, readerSeconds),
	)
}
