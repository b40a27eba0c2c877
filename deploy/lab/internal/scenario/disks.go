package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/machine"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// disks proves that only the named disk is written, although names move and the power fails.
var disks = Scenario{
	Name: "disks",
	Plan: rack.Plan{{Name: "vm1", Kind: machine.UEFI}},
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		m := r.Machines[0]
		selector := "disk: {serial: " + m.DiskSerial + "}"
		sums := map[string]string{}
		return []Step{
			{"of three disks of one size two hold data, and the rack file names none", func() error {
				for serial, format := range map[string]string{"DATA-1": "mkfs.ext4", "DATA-2": "mkswap"} {
					disk, err := m.AddDisk(serial)
					if err == nil {
						err = command.Run(ctx, format, "-L", "precious", disk)
					}
					if err == nil {
						sums[disk], err = machine.Sum(disk)
					}
					if err != nil {
						return err
					}
				}
				return editAndApply(ctx, r, rack.Edit{Old: "\n    " + selector})
			}},
			{"the machine waits, lists what is on each, and explain calls the disk ambiguous", func() error {
				m.WriteRate = 16 << 20 // which leaves time to pull the plug
				r.PowerOn(ctx, m)
				if err := r.Await(ctx, 8*time.Minute, rack.Phase("waiting"), m); err != nil {
					return err
				}
				text, err := r.Pilotlight(ctx, "explain", m.Name)
				return errors.Join(contains("data (ext4)")(text, err), contains("data (swap)")(text, nil), diagnosed(ctx, r, m, "ambiguous-disk"))
			}},
			{"an apply with the serial starts the install, and the power is cut while the image is written", func() error {
				if err := editAndApply(ctx, r, rack.AddLines(m, selector)); err != nil {
					return err
				}
				return cutMidImage(ctx, m)
			}},
			{"with its disks in another order at each boot, it is installed without a question, and boots", func() error {
				m.WriteRate = 0
				r.PowerOn(ctx, m)
				return r.Await(ctx, 12*time.Minute, func(s rack.MachineStatus) bool { return rack.BootedFromDisk(s) && s.Installs == 2 }, m)
			}},
			{"its root is on the named disk", func() error {
				return awaitOutput(ctx, r, m, 3*time.Minute, m.DiskSerial, "cat /sys/block/$(lsblk -no PKNAME $(findmnt -no SOURCE /))/serial")
			}},
			{"the other two have every byte as it was", func() (err error) {
				m.PowerOff()
				for disk, sum := range sums {
					err = errors.Join(err, prints(sum)(machine.Sum(disk)))
				}
				return err
			}},
		}
	},
}

// diagnosed waits until `pilotlight explain` gives the cause for m.
func diagnosed(ctx context.Context, r *rack.Rack, m rack.Machine, cause string) error {
	return rack.Eventually(ctx, 2*time.Minute, func(ctx context.Context) error {
		var view struct {
			Status struct{ Diagnosis struct{ Cause string } }
		}
		output, err := r.Pilotlight(ctx, "explain", m.Name, "-o", "json")
		if err == nil {
			err = json.Unmarshal([]byte(output), &view)
		}
		return prints(cause)(view.Status.Diagnosis.Cause, err)
	})
}

// cutMidImage pulls the plug once m's blank disk has the start of /usr, and checks that it lacks the partition table, which comes last.
func cutMidImage(ctx context.Context, m rack.Machine) error {
	const inUsr = 32 << 20
	err := rack.Eventually(ctx, 5*time.Minute, func(context.Context) error { return prints("true")(hasDataAt(m.Disk(), inUsr)) })
	m.PowerOff()
	return errors.Join(err, prints("false")(hasDataAt(m.Disk(), 0)))
}

func hasDataAt(disk string, offset int64) (string, error) {
	file, err := os.Open(disk)
	if err != nil {
		return "", err
	}
	defer file.Close()
	block := make([]byte, 4096)
	_, err = file.ReadAt(block, offset)
	return strconv.FormatBool(slices.Max(block) != 0), err
}
