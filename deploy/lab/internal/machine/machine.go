// Package machine provides the lab's computers. Each has a NIC on the LAN,
// first in its boot order, and a disk, which is a file.
package machine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

// A Kind is a way to build a machine.
type Kind int

const (
	// Namespace machines share the host's kernel, and are fast enough for clusters.
	Namespace Kind = iota
	// UEFI machines, like all that follow, are emulated and run real firmware.
	UEFI
	// UEFIHTTP machines use HTTP Boot in place of PXE.
	UEFIHTTP
	// BIOS machines have a PXE client that needs a loader.
	BIOS
	// BIOSWithIPXE machines have a NIC whose ROM is iPXE.
	BIOSWithIPXE
	// ARM64 machines use UEFI's PXE.
	ARM64
	// ARM64HTTP machines use UEFI's HTTP Boot.
	ARM64HTTP
)

// IsARM64 reports whether the machine is arm64 rather than amd64.
func (k Kind) IsARM64() bool { return k == ARM64 || k == ARM64HTTP }

// Hardware describes a machine.
type Hardware struct {
	Name       string
	Kind       Kind
	MAC        net.HardwareAddr
	SecondMAC  net.HardwareAddr // if set, a VM has another NIC, which does not boot
	DiskSerial string
	IPXEKernel string // the path of ipxe.lkrn, for a BIOS machine
	Favoured   bool   // a namespace machine gets the host's cores before the others do
	FullSize   bool   // a VM can be a real node: it has two CPUs, a display and a larger disk
	KVM        bool   // a full-size VM is not emulated
}

// A Machine can be powered on and off, and restarts when its system asks to.
type Machine struct {
	Hardware
	// BeforeRestart, if set, can hold a namespace machine between two boots.
	BeforeRestart func()
	// DiskFirst keeps a namespace machine from netbooting, from its next boot on.
	DiskFirst bool
	// SecureBoot makes an amd64 UEFI machine trust only Microsoft's keys. Set it before the first boot.
	SecureBoot bool

	sandbox         *sandbox.Sandbox
	dir             string
	debian          string // the root to boot, after InstallDebian
	stop            func()
	on, mayPowerOff atomic.Bool
	drives
}

// New builds a machine with a blank disk, and leaves it off.
func New(s *sandbox.Sandbox, hardware Hardware) (*Machine, error) {
	m := &Machine{Hardware: hardware, sandbox: s, dir: filepath.Join(s.Dir, hardware.Name), stop: func() {}}
	if err := os.Mkdir(m.dir, 0o755); err != nil {
		return nil, err
	}
	return m, createDisk(m.Disk(), m.diskBytes())
}

// ConsoleFile returns the path of the serial port's record, over all boots:
// the firmware, Ignition and the journal.
func (m *Machine) ConsoleFile() string { return filepath.Join(m.dir, "console.log") }

// PowerOn starts the machine. If it should stop by itself, fault learns why.
func (m *Machine) PowerOn(ctx context.Context, fault func(error)) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	m.stop = func() { cancel(); <-done }
	m.on.Store(true)
	go func() {
		defer close(done)
		defer m.on.Store(false)
		switch err := m.run(ctx); {
		case ctx.Err() != nil:
		case errors.Is(err, errPoweredOff) && m.mayPowerOff.Load():
		default:
			fault(fmt.Errorf("machine %s stopped: %w", m.Name, err))
		}
	}()
}

// PowerOff pulls the plug.
func (m *Machine) PowerOff() { m.stop() }

// MayPowerOff lets a namespace machine's system power it off from now on, without a fault.
func (m *Machine) MayPowerOff() { m.mayPowerOff.Store(true) }

// IsOn reports whether the machine has power.
func (m *Machine) IsOn() bool { return m.on.Load() }

// Swap powers the machine off, and puts another with a blank disk in its place.
func (m *Machine) Swap(mac net.HardwareAddr, diskSerial string) error {
	m.PowerOff()
	m.MAC, m.DiskSerial = mac, diskSerial
	// A loop device may still hold the old file.
	if err := os.Remove(m.Disk()); err != nil {
		return err
	}
	return createDisk(m.Disk(), m.diskBytes())
}

func (m *Machine) run(ctx context.Context) error {
	console, err := os.OpenFile(m.ConsoleFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer console.Close()
	if m.Kind == Namespace {
		return m.runNamespace(ctx, console)
	}
	return m.runVM(ctx, console)
}
