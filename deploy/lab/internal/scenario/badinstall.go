package scenario

import (
	"context"
	"errors"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// badInstall proves that an install which fails half way names its cause, and leaves no disk that would boot.
var badInstall = Scenario{
	Name: "bad-install",
	Plan: rack.Plan{
		{Name: "image", Settings: []string{`install: {before: ["echo damage | dd of=$(ls /var/lib/pilotlight/staging/*.zip) bs=1M seek=40 conv=notrunc"]}`}},
		{Name: "hook", Settings: []string{`install: {after: ["false"]}`}},
	},
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		fails := func(m rack.Machine, cause string) error {
			r.PowerOn(ctx, m)
			var message string
			err := r.Await(ctx, 5*time.Minute, func(s rack.MachineStatus) bool { message = s.Message; return s.Phase == "failed" }, m)
			m.PowerOff() // before it tries again
			signatures := prints("")(command.Output(command.New(ctx, "wipefs", "--noheadings", m.Disk())))
			return errors.Join(contains(cause)(message, err), signatures)
		}
		return []Step{
			{"the image is damaged in memory after it was verified; the status says so, and the disk has no partition table", func() error {
				return fails(r.Machines[0], "checksum error")
			}},
			{"a hook fails after the disk is written, which then has no partition table either", func() error {
				return fails(r.Machines[1], "install.after")
			}},
		}
	},
}
