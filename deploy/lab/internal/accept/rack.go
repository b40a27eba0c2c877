package accept

import (
	"context"
	"errors"
	"fmt"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/machine"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

// firstRoles let one machine be a whole rack.
var firstRoles = []string{"control-plane", "worker"}

func (r *run) plan() rack.Plan {
	kind := machine.UEFI
	if r.Accel == accelNamespace {
		kind = machine.Namespace
	}
	plan := make(rack.Plan, r.Machines)
	for i := range plan {
		plan[i] = rack.Slot{Name: fmt.Sprint("w", i), Roles: []string{"worker"}, Kind: kind, FullSize: true, KVM: r.Accel == accelKVM}
	}
	plan[0].Name, plan[0].Roles = "cp1", firstRoles
	return plan
}

// checkRack builds the rack that the bundle is for, with no upstream, and runs the checks on it.
func (r *run) checkRack(interrupt context.Context, box *sandbox.Sandbox) (err error) {
	ctx, fault := context.WithCancelCause(interrupt)
	defer fault(nil)
	lab, err := rack.Assemble(box, r.plan(), r.Pilotlight, r.Supplies, fault)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lab.Close()) }()
	lab.ServeFlags = []string{"--offline", "--ipxe-dir="}
	file := rackFile{
		Versions: r.Contents.Versions, Features: r.Contents.Features, Fingerprint: r.Contents.Fingerprint,
		Machines: lab.Machines, SSHKey: lab.Key.Public(), Emulated: r.Accel == accelTCG, SharedKernel: r.Accel == accelNamespace,
	}
	if err := file.write(lab.File()); err != nil {
		return err
	}

	go lab.Narrate(ctx)
	s := &session{run: r, lab: lab, pods: workloads{lab}}
	s.runChecks(ctx, checks)
	// An interrupted sandbox is soon killed, perhaps before it has all the logs.
	if err := r.handBack(nil); err != nil {
		return err
	}
	err = s.gatherEvidence(interrupt)
	if r.Hold && r.Report.Failed() && interrupt.Err() == nil {
		progress.Printf("holding the rack in %s until Ctrl-C", box.Dir)
		<-interrupt.Done()
	}
	return err
}
