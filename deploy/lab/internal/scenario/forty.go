package scenario

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// forty times a change that needs no restart. It prints the times, and fails only if the change does not arrive.
var forty = Scenario{
	Name: "forty",
	Plan: func() (plan rack.Plan) {
		plan = make(rack.Plan, 40)
		for i := range plan {
			plan[i].Name = fmt.Sprint("m", i+1)
		}
		return plan
	}(),
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		write := func(text string) error {
			return succeeds(r.WriteFile("site.bu",
				"variant: flatcar\nversion: 1.1.0\nstorage: {files: [{path: /etc/site/note, contents: {inline: "+text+"}}]}\n"))
		}
		steps := []Step{{"forty machines run from their disks", func() error {
			if err := errors.Join(write("first"), editAndApply(ctx, r, rack.AddSections("butane: [site.bu]"))); err != nil {
				return err
			}
			r.PowerOn(ctx, r.Machines...)
			return errors.Join(r.Await(ctx, 20*time.Minute, rack.BootedFromDisk, r.Machines...),
				each(r.Machines, func(m rack.Machine) error {
					return awaitOutput(ctx, r, m, 2*time.Minute, "first", "cat /etc/site/note")
				}))
		}}}
		for _, text := range []string{"second", "third", "fourth"} {
			steps = append(steps, Step{"a snippet's " + text + " text reaches them all", func() error {
				start := time.Now()
				err := errors.Join(write(text), says(inPlace, "butane")(apply(ctx, r)), rack.Eventually(ctx, time.Minute, noDrift(r)))
				progress.Printf("    %.1f s from the start of `apply` until no machine has drift; the target is 5 s", time.Since(start).Seconds())
				return errors.Join(err, each(r.Machines, func(m rack.Machine) error { return prints(text)(r.SSH(ctx, m, "cat /etc/site/note")) }))
			}})
		}
		return steps
	},
}

func noDrift(r *rack.Rack) func(context.Context) error {
	return func(ctx context.Context) error {
		statuses, err := r.MachineStatuses(ctx)
		for name, status := range statuses {
			if len(status.Drift) > 0 {
				return fmt.Errorf("%s differs in %s", name, status.Drift)
			}
		}
		return err
	}
}
