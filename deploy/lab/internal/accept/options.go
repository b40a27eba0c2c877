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
	if !slices.Contains([]string{"auto", "kvm", "tcg"}, o.Accel) {
		errs = append(errs, fmt.Errorf("--accel is %q, and must be auto, kvm or tcg", o.Accel))
	}
	if o.Machines < 1 || o.Machines > maxMachines {
		errs = append(errs, fmt.Errorf("--machines must be between 1 and %d", maxMachines))
	}
	return errors.Join(errs...)
}
