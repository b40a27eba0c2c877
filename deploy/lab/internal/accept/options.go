package accept

import (
	"errors"
	"fmt"
	"slices"
)

// Command is the lab's subcommand.
const Command = "accept"

const (
	labUpstream = "lab"
	maxMachines = 8
)

// The ways to run the machines.
const (
	accelAuto      = "auto"
	accelKVM       = "kvm"
	accelTCG       = "tcg"
	accelNamespace = "namespace"
)

// Options are the user's choices.
type Options struct {
	Pilotlight string
	Bundle     string // if empty, one is made
	Upstream   string // to make it from
	Versions   Versions
	Machines   int
	Accel      string
	Hold       bool // a failed rack, until the run is interrupted
}

// Versions are a rack file's. Each may be empty.
type Versions struct{ Channel, Flatcar, Kubernetes string }

func (o Options) validate() error {
	var errs []error
	if o.Bundle != "" && (o.Versions != Versions{} || o.Upstream != "") {
		errs = append(errs, errors.New("a ready bundle decides the versions; leave out --upstream, --channel, --flatcar and --kubernetes"))
	}
	if !slices.Contains([]string{"", "real", labUpstream}, o.Upstream) {
		errs = append(errs, fmt.Errorf("--upstream is %q, and must be real or lab", o.Upstream))
	}
	if !slices.Contains([]string{accelAuto, accelKVM, accelTCG, accelNamespace}, o.Accel) {
		errs = append(errs, fmt.Errorf("--accel is %q, and must be auto, kvm, tcg or namespace", o.Accel))
	}
	if o.Accel == accelNamespace && o.Upstream != labUpstream {
		errs = append(errs, errors.New("namespace machines share this host's kernel, and boot only the stand-in; add --upstream lab"))
	}
	if o.Machines < 1 || o.Machines > maxMachines {
		errs = append(errs, fmt.Errorf("--machines must be between 1 and %d", maxMachines))
	}
	return errors.Join(errs...)
}
