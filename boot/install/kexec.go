package install

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// firstBoot is what Flatcar's GRUB passes to the kernel of USR-A on a new disk. With
// first_boot=1 in place of "detected", the flag file would stay, and Ignition would run again.
const firstBoot = "mount.usr=/dev/mapper/usr verity.usr=PARTUUID=7130c94a-213a-4e5a-8e26-6cce9662f132 verity.usrhash=%s " +
	"rootflags=rw mount.usrflags=ro consoleblank=0 root=LABEL=ROOT flatcar.first_boot=detected"

// hashOffsets say where a kernel's header has the root hash of its /usr, in hex.
var hashOffsets = map[string]int{"amd64": 64, "arm64": 512}

const hashDigits = 64

// LoadKernel readies the kernel of a disk that has just been installed, for `systemctl kexec` to start.
func LoadKernel(ctx context.Context, run protocol.Runner, target inventory.Disk) error {
	hardware, inspectErr := Inspect(ctx, run)
	live, err := os.ReadFile("/proc/cmdline")
	if err := errors.Join(inspectErr, err); err != nil {
		return err
	}
	disk, found := hardware.Find(target)
	if !found {
		return fmt.Errorf("%s is gone", target)
	}
	return withMounted(ctx, run, disk.Path, "EFI-SYSTEM", func(dir string) error {
		kernel := filepath.Join(dir, "flatcar/vmlinuz-a") // Its initramfs is built in.
		header, err := fileutil.ReadAtMost(kernel, 1024)
		if err != nil {
			return err
		}
		arguments, err := commandLine(header, runtime.GOARCH, string(live))
		if err == nil {
			_, err = run(ctx, "kexec", "--load", kernel, "--append="+arguments)
		}
		return err
	})
}

// commandLine takes from the live system's only what the hardware needs, and so not its ticket.
func commandLine(kernelHeader []byte, arch, live string) (string, error) {
	offset := min(hashOffsets[arch], len(kernelHeader))
	hash := string(kernelHeader[offset:min(offset+hashDigits, len(kernelHeader))])
	if _, err := hex.DecodeString(hash); err != nil || len(hash) != hashDigits {
		return "", errors.New("the installed kernel does not have the hash of its /usr where Flatcar puts it")
	}
	kept := collect.Filter(strings.Fields(live), func(argument string) bool {
		return strings.HasPrefix(argument, "console=") || argument == "acpi=force"
	})
	return strings.Join(append([]string{fmt.Sprintf(firstBoot, hash)}, kept...), " "), nil
}
