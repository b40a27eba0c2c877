package machine

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
)

const (
	firmwareCode      = "/usr/share/OVMF/OVMF_CODE_4M.fd"
	firmwareVariables = "/usr/share/OVMF/OVMF_VARS_4M.fd"
	secureCode        = "/usr/share/OVMF/OVMF_CODE_4M.secboot.fd"
	secureVariables   = "/usr/share/OVMF/OVMF_VARS_4M.ms.fd"
	firmwareARM64     = "/usr/share/qemu-efi-aarch64/QEMU_EFI.fd"

	// With no option ROM, the PXE client is the firmware's own.
	bareNIC = "virtio-net-pci,romfile="
)

// plainPXE makes iPXE act as a vendor's ROM, since QEMU has no PXE client for
// BIOS but iPXE. The class is cleared because the loader would inherit it.
const plainPXE = `#!ipxe
:ask
set user-class plain
ifconf --configurator dhcp net0 || goto ask
clear user-class
isset ${proxydhcp/filename} && chain tftp://${proxydhcp/next-server}/${proxydhcp/filename} ||
chain tftp://${next-server}/${filename}
`

// A model is the part of QEMU's command line that sets one Kind apart.
type model struct {
	emulator string
	nic      string
	options  []string
}

func (m *Machine) model(ctx context.Context) (model, error) {
	if m.Kind == BIOS || m.Kind == BIOSWithIPXE {
		return m.biosModel()
	}
	uefi := model{emulator: "qemu-system-x86_64", nic: bareNIC, options: []string{"-fw_cfg", "name=opt/org.tianocore/IPv6PXESupport,string=n"}}
	if m.Kind == UEFIHTTP || m.Kind == ARM64HTTP {
		uefi.options = append(uefi.options, "-fw_cfg", "name=opt/org.tianocore/IPv4PXESupport,string=n")
	}
	if m.Kind.IsARM64() {
		uefi.emulator = "qemu-system-aarch64"
		uefi.options = append(uefi.options, "-machine", "virt", "-cpu", "cortex-a57", "-bios", firmwareARM64)
		return uefi, nil
	}

	code, factory, variables := firmwareCode, firmwareVariables, filepath.Join(m.dir, "variables.fd")
	if m.SecureBoot {
		code, factory = secureCode, secureVariables
		uefi.options = append(uefi.options, "-machine", "smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on")
	}
	uefi.options = append(uefi.options, "-machine", "q35",
		"-drive", "if=pflash,format=raw,readonly=on,file="+code,
		"-drive", "if=pflash,format=raw,file="+variables)
	if _, err := os.Stat(variables); err != nil {
		return uefi, command.Run(ctx, "cp", factory, variables)
	}
	return uefi, nil
}

func (m *Machine) biosModel() (model, error) {
	port, script := filepath.Join(m.dir, "serial-port"), filepath.Join(m.dir, "rom.ipxe")
	// Told of the serial port's address, SeaBIOS copies the screen to it.
	bios := model{emulator: "qemu-system-x86_64", nic: "virtio-net-pci",
		options: []string{"-machine", "q35", "-fw_cfg", "name=etc/sercon-port,file=" + port}}
	if m.Kind == BIOS {
		bios.nic = "e1000,romfile="
		bios.options = append(bios.options, "-kernel", m.IPXEKernel, "-initrd", script)
	}
	return bios, errors.Join(os.WriteFile(port, []byte{0xf8, 0x03}, 0o600), os.WriteFile(script, []byte(plainPXE), 0o600))
}
