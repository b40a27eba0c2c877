package machine

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
)

// trialTimeout is several times what even emulation takes on an idle host.
const trialTimeout = 45 * time.Second

// TryKVM says why KVM cannot run a full-size VM. That /dev/kvm opens proves
// little: under some hypervisors QEMU starts and Linux hangs. So it boots a kernel.
func TryKVM(ctx context.Context, kernel string) error {
	if _, err := os.Stat("/dev/kvm"); err != nil {
		return err
	}
	return Hardware{FullSize: true, KVM: true}.tryKernel(ctx, kernel)
}

// tryKernel gives the kernel nothing to run, so it starts all of itself and panics, which ends QEMU.
func (h Hardware) tryKernel(ctx context.Context, kernel string) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	console, err := command.Output(command.New(ctx, "qemu-system-x86_64", append(h.processors(),
		"-machine", "q35", "-m", "1G", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-drive", "if=pflash,format=raw,readonly=on,file="+firmwareCode,
		"-drive", "if=pflash,format=raw,snapshot=on,file="+firmwareVariables,
		"-kernel", kernel, "-append", "console=ttyS0 rdinit=/none panic=-1")...))
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("the kernel did not start within %s", trialTimeout)
	case err != nil:
		return err
	case !strings.Contains(console, "Unable to mount root fs"):
		return fmt.Errorf("the kernel stopped early: %q", command.Tail(console, 1))
	}
	return nil
}
