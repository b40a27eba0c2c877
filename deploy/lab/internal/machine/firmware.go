package machine

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/cavaliergopher/cpio"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/pxe"
)

const (
	nicName  = "eth0"
	diskName = "vda"
	// container tells systemd that the kernel is not its own.
	container = "container=pilotlight-lab"
)

// A system is what the firmware found to boot.
type system struct {
	usr      *os.File // a loop device with /usr
	cmdline  string
	fromDisk bool
}

// Firmware is the first process of a namespace machine. It does the work of the
// PXE ROM, the boot loader and the kernel, and then becomes the stand-in's boot
// script. It returns only if it fails.
func Firmware(ctx context.Context) error {
	if os.Getpid() != 1 {
		return errors.New(FirmwareCommand + " is for the lab's own use")
	}
	runtime.LockOSThread() // capabilities and the cgroup namespace belong to a thread
	log.SetPrefix("firmware: ")
	log.SetFlags(log.Ltime)

	var b board
	if err := json.NewDecoder(os.Stdin).Decode(&b); err != nil {
		return err
	}
	nic, err := netlink.LinkByName(nicName)
	if err != nil {
		return err
	}
	if err := netlink.LinkSetUp(nic); err != nil {
		return err
	}
	for {
		found, err := b.findSystem(ctx, nic)
		if err == nil {
			return b.start(found)
		}
		log.Print(err)
		time.Sleep(2 * time.Second)
	}
}

// findSystem tries the network and then, as firmware does, the disk.
func (b board) findSystem(ctx context.Context, nic netlink.Link) (system, error) {
	if b.Debian != "" {
		return system{}, nil
	}
	if b.DiskFirst {
		return b.installedSystem(ctx)
	}
	image := filepath.Join(b.Dir, "usr.squashfs")
	defer os.Remove(image)
	script, err := pxe.Boot(ctx, nic, func(initrd io.Reader) error { return extractUsr(initrd, image) })
	switch {
	case err != nil:
		log.Print(err)
	case script.Action == pxe.AskAgain:
		return system{}, errors.New("told to ask again")
	case script.Action == pxe.BootLive:
		usr, err := attachLoop(image, unix.LoopInfo64{Flags: unix.LO_FLAGS_READ_ONLY})
		return system{usr: usr, cmdline: script.Cmdline}, err
	}
	return b.installedSystem(ctx)
}

func extractUsr(initrd io.Reader, path string) error {
	unzipped, err := gzip.NewReader(initrd)
	if err != nil {
		return err
	}
	archive := cpio.NewReader(unzipped)
	for {
		header, err := archive.Next()
		if err != nil {
			return fmt.Errorf("look for usr.squashfs: %w", err)
		}
		if header.Name == "usr.squashfs" {
			break
		}
	}
	image, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(image, archive)
	return errors.Join(err, image.Close())
}

func (b board) installedSystem(ctx context.Context) (system, error) {
	// A disk with no partition table is an error to partx, and just unbootable to us.
	table, _ := command.Output(command.New(ctx, "partx", "--noheadings", "--output=NAME,START,SECTORS", b.DiskFile))
	for line := range strings.Lines(table) {
		var start, sectors uint64
		if _, err := fmt.Sscanf(strings.TrimSpace(line), "USR-A %d %d", &start, &sectors); err == nil {
			usr, err := attachLoop(b.DiskFile, unix.LoopInfo64{Flags: unix.LO_FLAGS_READ_ONLY, Offset: start * 512, Sizelimit: sectors * 512})
			return system{usr: usr, fromDisk: true}, err
		}
	}
	return system{}, errors.New("the disk is not bootable")
}

// hostWide are the capabilities whose reach no namespace limits.
var hostWide = []uintptr{unix.CAP_SYS_TIME, unix.CAP_SYS_MODULE, unix.CAP_SYS_RAWIO, unix.CAP_SYSLOG, unix.CAP_WAKE_ALARM}

func (b board) start(s system) error {
	if err := b.Cgroup.Enter(); err != nil {
		return err
	}
	if err := b.enterRoot(s); err != nil {
		return err
	}
	if err := unix.Sethostname([]byte("localhost")); err != nil {
		return err
	}
	for _, capability := range hostWide {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return fmt.Errorf("drop capability %d: %w", capability, err)
		}
	}
	// What root can inherit, it regains at exec despite the bounding set.
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	if err := unix.Capset(&header, &sets[0]); err != nil {
		return err
	}

	if b.Debian != "" {
		return startDebian()
	}
	args := []string{"/usr/lib/standin/boot"}
	if s.fromDisk {
		args = append(args, "/dev/"+diskName)
	}
	return unix.Exec(args[0], args, []string{container})
}
