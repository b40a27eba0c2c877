package machine

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/vishvananda/netlink"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

// MemoryGiB is a VM's memory, and the least with which the appliance installs Flatcar.
const MemoryGiB = 4

// processors returns QEMU's options for the CPUs. Emulation behaves the same on every host; KVM is often absent or broken.
// When two CPUs are emulated at once, Linux now and then dies of a stale int3 while it patches its own code.
func (h Hardware) processors() []string {
	switch {
	case !h.FullSize:
		return []string{"-accel", "tcg", "-smp", "1"}
	case h.KVM:
		return []string{"-accel", "kvm", "-smp", "2", "-cpu", "host"}
	}
	// kubeadm demands two CPUs, so they take turns. The flags make up x86-64-v2, which some distributions' images need.
	return []string{"-accel", "tcg,thread=single", "-smp", "2", "-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"}
}

// Screenshot saves the display of a full-size VM as a PNG file.
func (m *Machine) Screenshot(ctx context.Context, path string) error {
	return m.tellQEMU(ctx, fmt.Sprintf(`{"execute": "screendump", "arguments": {"filename": %q, "format": "png"}}`, path))
}

// runVM starts QEMU anew for every boot, because OVMF can hang after a reset.
func (m *Machine) runVM(ctx context.Context, console *os.File) error {
	model, err := m.model(ctx)
	if err != nil {
		return err
	}
	for _, nic := range m.nics() {
		tap := &netlink.Tuntap{LinkAttrs: netlink.NewLinkAttrs(), Mode: netlink.TUNTAP_MODE_TAP, Flags: netlink.TUNTAP_DEFAULTS}
		tap.Name = nic.cable
		if err := sandbox.Plug(tap); err != nil {
			return err
		}
		defer netlink.LinkDel(tap) //nolint:errcheck // the next Plug would report it
		model.options = append(model.options,
			"-netdev", "tap,script=no,downscript=no,id="+nic.cable+",ifname="+nic.cable,
			"-device", model.nic+",netdev="+nic.cable+",mac="+nic.mac.String()+nic.options)
	}

	model.options = append(model.options, m.processors()...)
	if m.FullSize {
		// Flatcar's GRUB makes the display the installed system's main console.
		model.options = append(model.options, "-device", "VGA")
	}

	for {
		qemu := exec.CommandContext(ctx, model.emulator, append(model.options,
			"-m", fmt.Sprint(MemoryGiB, "G"),
			"-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
			"-device", "virtio-rng-pci",
			"-chardev", "socket,id=qmp,server=on,wait=off,abstract=on,path="+m.monitor(), "-mon", "chardev=qmp,mode=control",
		)...)
		qemu.Args = append(qemu.Args, m.shuffleDisks()...)
		qemu.Stdout, qemu.Stderr = console, console
		if err := qemu.Run(); err != nil {
			return err
		}
	}
}
