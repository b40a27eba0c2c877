package machine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/cgroup"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

// FirmwareCommand is the lab's hidden subcommand that must call Firmware.
const FirmwareCommand = "firmware"

// A board is what a namespace machine's firmware is told of its hardware.
type board struct {
	Dir        string // holds the mount points of one boot
	Console    string
	DiskFile   string
	DiskLoop   string // such as "loop3"
	DiskSerial string
	DiskFirst  bool
	Debian     string // a root to boot, in place of the network and the disk
	Cgroup     cgroup.Group
}

func (m *Machine) runNamespace(ctx context.Context, console *os.File) error {
	disk, err := attachLoop(m.Disk(), unix.LoopInfo64{Flags: unix.LO_FLAGS_PARTSCAN})
	if err != nil {
		return err
	}
	defer disk.Close()

	for {
		// Groups empty slowly, so each boot gets its own. They go with the sandbox.
		dir, err := os.MkdirTemp(m.dir, m.Name+"-boot-")
		if err != nil {
			return err
		}
		err = m.bootNamespace(ctx, console, board{
			Dir:        dir,
			Console:    m.ConsoleFile(),
			DiskFile:   m.Disk(),
			DiskLoop:   filepath.Base(disk.Name()),
			DiskSerial: m.DiskSerial,
			DiskFirst:  m.DiskFirst,
			Debian:     m.debian,
			Cgroup:     m.sandbox.Cgroup.Child(filepath.Base(dir)),
		})
		if !endedBy(err, restartSignal) {
			return err
		}
		if m.BeforeRestart != nil {
			m.BeforeRestart()
		}
	}
}

// bootNamespace runs one boot, from the firmware to the end of systemd, as the
// first process of new namespaces.
func (m *Machine) bootNamespace(ctx context.Context, console *os.File, b board) error {
	if err := b.Cgroup.Create(); err != nil {
		return err
	}
	if m.Favoured {
		if err := b.Cgroup.Favour(); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe", FirmwareCommand)
	cmd.Stdout, cmd.Stderr = console, console
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		Unshareflags: syscall.CLONE_NEWNS,
		Setsid:       true,
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name = m.Name
	// Without power a machine falls silent, but the kernel would tell a killed process's peers.
	cmd.Cancel = func() error { return errors.Join(netlink.LinkSetDown(netlink.NewVeth(attrs)), cmd.Process.Kill()) }
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}

	cable := netlink.NewVeth(attrs)
	cable.PeerName, cable.PeerHardwareAddr, cable.PeerNamespace = nicName, m.MAC, netlink.NsPid(cmd.Process.Pid)
	// The kernel would remove it too, but perhaps not before the next boot.
	defer netlink.LinkDel(cable) //nolint:errcheck

	// The firmware waits for its board, and so for the cable.
	if err = sandbox.Plug(cable); err == nil {
		err = json.NewEncoder(stdin).Encode(b)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("connect: %w", err), cmd.Process.Kill(), cmd.Wait())
	}
	if err := cmd.Wait(); err != nil && !endedBy(err, powerOffSignal) {
		return err
	}
	return errPoweredOff
}

var errPoweredOff = errors.New("its system powered it off")

// In a PID namespace, reboot(2) ends the first process as if by one of these.
const (
	restartSignal  = syscall.SIGHUP
	powerOffSignal = syscall.SIGINT
)

func endedBy(err error, signal syscall.Signal) bool {
	var exit *exec.ExitError
	return errors.As(err, &exit) && exit.Sys().(syscall.WaitStatus).Signal() == signal
}
