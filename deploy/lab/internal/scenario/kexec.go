package scenario

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/machine"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// kexec proves that an installed system starts without the firmware, and that a machine which cannot do that reboots.
var kexec = Scenario{
	Name: "kexec",
	Plan: rack.Plan{
		{Name: "vm1", Kind: machine.UEFI, Settings: []string{"install: {kexec: true}"}},
		{Name: "unable", Settings: []string{"install: {kexec: true}"}},
	},
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		vm, unable := r.Machines[0], r.Machines[1]
		return []Step{
			{"a machine that cannot load the kernel says why on its timeline, and reboots into its system", func() error {
				r.PowerOn(ctx, unable)
				err := r.Await(ctx, 5*time.Minute, rack.BootedFromDisk, unable)
				unable.PowerOff()
				return errors.Join(err, contains("it reboots, since kexec failed")(r.Pilotlight(ctx, "explain", unable.Name)))
			}},
			{"a VM is installed, and runs from its disk with its firmware started only once", func() error {
				r.PowerOn(ctx, vm)
				if err := r.Await(ctx, 15*time.Minute, rack.BootedFromDisk, vm); err != nil {
					return err
				}
				console, err := os.ReadFile(vm.ConsoleFile())
				return prints("1")(strconv.Itoa(strings.Count(string(console), "Start PXE over IPv4")), err)
			}},
			{"its kernel was given the hash of its /usr, and Ignition has run", func() error {
				const script = `test -e /etc/.ignition-result.json && grep -c "verity.usrhash=$(sudo sha256sum /dev/vda3 | cut -c-64) " /proc/cmdline`
				return awaitOutput(ctx, r, vm, 5*time.Minute, "1", script)
			}},
		}
	},
}
