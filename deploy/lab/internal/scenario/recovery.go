package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// recovery proves that damage on the appliance costs no machine its disk, and no cluster its life.
var recovery = Scenario{
	Name: "recovery",
	Plan: rack.Plan{{Name: "cp1", Roles: []string{controlPlane}}, {Name: "cp2", Roles: []string{controlPlane}}},
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		cp1, cp2 := r.Machines[0], r.Machines[1]
		var oldDisk, id string
		return []Step{
			{"cp1's disk holds data, and the appliance's copy of the image has a wrong bit", func() (err error) {
				if err := errors.Join(command.Run(ctx, "mkfs.ext4", "-q", "-L", "precious", cp1.Disk()), r.AwaitAssets(ctx)); err != nil {
					return err
				}
				oldDisk, err = cp1.DiskSum()
				return errors.Join(err, flipImageBit(r))
			}},
			{"told to erase, cp1 refuses the image, and keeps every byte", func() error {
				r.PowerOn(ctx, cp1)
				if err := r.Await(ctx, 3*time.Minute, rack.Phase("waiting"), cp1); err != nil {
					return err
				}
				if _, err := r.Pilotlight(ctx, "install", cp1.Name, "--erase", "--yes"); err != nil {
					return err
				}
				refused := func(s rack.MachineStatus) bool {
					return s.Phase == "failed" && strings.Contains(s.Message, "SHA-256 is")
				}
				return errors.Join(r.Await(ctx, time.Minute, refused, cp1), prints(oldDisk)(cp1.DiskSum()))
			}},
			{"with the image mended, the same permit installs it, and it starts a cluster", func() (err error) {
				if err := flipImageBit(r); err != nil {
					return err
				}
				// Await would give up on the failure that still stands.
				err = rack.Eventually(ctx, 3*time.Minute, func(ctx context.Context) error {
					statuses, err := r.MachineStatuses(ctx)
					return prints("1")(fmt.Sprint(statuses[cp1.Name].Installs), err)
				})
				if err == nil {
					err = nodesReady(ctx, r, cp1)
				}
				if err == nil {
					id, err = clusterID(ctx, r)
				}
				return err
			}},
			{"the power fails, and the daemon loses its data directory", func() error {
				cp1.PowerOff()
				return errors.Join(r.StopDaemon(), r.LoseData(), r.StartDaemon(ctx), r.AwaitAssets(ctx))
			}},
			{"cp1 boots live, and is recognised as installed but unmanaged", func() error {
				r.PowerOn(ctx, cp1)
				if err := r.Await(ctx, 3*time.Minute, rack.Phase("installed"), cp1); err != nil {
					return err
				}
				return diagnosed(ctx, r, cp1, "unmanaged")
			}},
			{"it boots from its disk, with no install, and the same cluster answers the old kubeconfig", func() error {
				err := rack.Eventually(ctx, 3*time.Minute, func(ctx context.Context) error { return prints(id)(clusterID(ctx, r)) })
				statuses, statusErr := r.MachineStatuses(ctx)
				return errors.Join(err, prints("installed 0")(fmt.Sprint(statuses[cp1.Name].Phase, " ", statuses[cp1.Name].Installs), statusErr))
			}},
			{"a blank cp2 starts no second cluster, even while the first is off", func() error {
				cp1.PowerOff()
				r.PowerOn(ctx, cp2)
				if err := r.Await(ctx, 5*time.Minute, rack.BootedFromDisk, cp2); err != nil {
					return err
				}
				if err := diagnosed(ctx, r, cp2, "second-cluster"); err != nil {
					return err
				}
				inits, err := timesSaid(ctx, r, cp2, initialising)
				return errors.Join(prints("0")(fmt.Sprint(inits), err), awaitOutput(ctx, r, cp2, time.Minute, "", "sudo find /etc -name ca.key"))
			}},
		}
	},
}

// flipImageBit damages the appliance's copy of the image as a bad disk would, or undoes that.
func flipImageBit(r *rack.Rack) error {
	path, err := r.UnpackedImage()
	if err != nil {
		return err
	}
	image, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	// An installer that checked as it wrote would have ruined the disk by here.
	const offset = 32 << 20
	value := make([]byte, 1)
	if _, err = image.ReadAt(value, offset); err == nil {
		value[0] ^= 1
		_, err = image.WriteAt(value, offset)
	}
	return errors.Join(err, image.Close())
}
