package inventory

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// EventWipe is for all that happens in a wipe. The machine stays retired.
const EventWipe Event = "wipe"

// WipeState is how far a wipe has come.
type WipeState string

// A wipe has failed if it has ended, for whatever reason, with a disk that was not erased and verified.
const (
	WipeArmed     WipeState = "armed"
	WipeRunning   WipeState = "running"
	WipeSucceeded WipeState = "succeeded"
	WipeFailed    WipeState = "failed"
)

// Wipe is the erasure of some disks of a retired machine, as operators see it.
type Wipe struct {
	State   WipeState `json:"state" enum:"armed,running,succeeded,failed"`
	By      string    `json:"by" doc:"The token that asked for it."`
	ArmedAt time.Time `json:"armedAt"`
	// Expires is zero once the wipe has ended.
	Expires time.Time  `json:"expires,omitzero" doc:"When it ends by itself, unless it makes progress."`
	Disks   []DiskWipe `json:"disks"`
}

// UnderWay reports whether the wipe may still erase something. w may be nil.
func (w *Wipe) UnderWay() bool { return w != nil && (w.State == WipeArmed || w.State == WipeRunning) }

// Erased counts the disks that were erased and verified.
func (w Wipe) Erased() int {
	return collect.Count(w.Disks, func(d DiskWipe) bool { return d.Outcome == DiskErased })
}

func (w Wipe) String() string {
	switch w.State {
	case WipeArmed:
		return fmt.Sprintf("WIPE ARMED by %s until %s", w.By, w.Expires.UTC().Format("2006-01-02 15:04 UTC"))
	case WipeRunning:
		return fmt.Sprintf("WIPING for %s, %d of %d disk(s) erased", w.By, w.Erased(), len(w.Disks))
	}
	return fmt.Sprintf("its wipe %s, with %d of %d disk(s) erased", w.State, w.Erased(), len(w.Disks))
}

// Redacted returns the wipe without the disks' serials, and without what programs have printed. w may be nil.
func (w *Wipe) Redacted() *Wipe {
	if w == nil {
		return nil
	}
	redacted := *w
	redacted.Disks = collect.Map(w.Disks, func(d DiskWipe) DiskWipe {
		d.Disk = d.Disk.redacted()
		d.Error, _, _ = strings.Cut(d.Error, "\n")
		return d
	})
	return &redacted
}

// WipeMethod is a way to erase a disk.
type WipeMethod string

// All but WipeZeros are carried out by the drive itself, and so reach its spare blocks too.
const (
	WipeNVMeBlockErase  WipeMethod = "nvme-sanitize-block-erase"
	WipeNVMeCryptoErase WipeMethod = "nvme-sanitize-crypto-erase"
	WipeNVMeOverwrite   WipeMethod = "nvme-sanitize-overwrite"
	WipeNVMeFormat      WipeMethod = "nvme-format-secure-erase"
	WipeATABlockErase   WipeMethod = "ata-sanitize-block-erase"
	WipeATACryptoErase  WipeMethod = "ata-sanitize-crypto-scramble"
	WipeATAOverwrite    WipeMethod = "ata-sanitize-overwrite"
	WipeZeros           WipeMethod = "zeros"
)

// WipeOutcome is how the wipe of one disk has ended.
type WipeOutcome string

// A disk counts as erased only once that has been verified.
const (
	DiskErased    WipeOutcome = "erased"
	DiskNotErased WipeOutcome = "failed"
)

// DiskWipe is one disk of a wipe.
type DiskWipe struct {
	Disk    Disk        `json:"disk"`
	Outcome WipeOutcome `json:"outcome,omitempty" enum:"erased,failed" doc:"Empty until the disk is done."`
	Method  WipeMethod  `json:"method,omitempty" doc:"The last that was begun: zeros, or the drive's own, such as nvme-sanitize-block-erase."`
	Why     string      `json:"why,omitempty" doc:"Why no better method was used."`
	Percent int         `json:"percent,omitempty"`
	// ZeroedBytes is where zeroing carries on after a power cut.
	ZeroedBytes int64     `json:"zeroedBytes,omitempty"`
	Verified    string    `json:"verified,omitempty" doc:"What the check of an erased disk found."`
	Error       string    `json:"error,omitempty"`
	EndedAt     time.Time `json:"endedAt,omitzero"`
}

// Pending reports whether the disk is still to be erased.
func (d DiskWipe) Pending() bool { return d.Outcome == "" }

// Failed returns d as ended by an error.
func (d DiskWipe) Failed(reason string) DiskWipe {
	d.Outcome, d.Error = DiskNotErased, reason
	return d
}

// String is one line, and has no serial, as [Disk.String] has none.
func (d DiskWipe) String() string {
	method := string(d.Method)
	if d.Why != "" {
		method += " (" + d.Why + ")"
	}
	reason, _, _ := strings.Cut(d.Error, "\n")
	switch {
	case d.Outcome == DiskErased:
		return fmt.Sprintf("%s was erased by %s; %s", d.Disk, method, d.Verified)
	case d.Outcome == DiskNotErased && d.Method != "":
		return fmt.Sprintf("%s was NOT ERASED, or only in part, by %s: %s", d.Disk, method, reason)
	case d.Outcome == DiskNotErased:
		return fmt.Sprintf("%s was NOT ERASED: %s", d.Disk, reason)
	case d.Method != "":
		return fmt.Sprintf("%s is being erased by %s: %d%%", d.Disk, d.Method, d.Percent)
	}
	return d.Disk.String() + " is to be erased"
}

// FindToWipe returns the disk that want describes, if it can be erased with no harm to any disk but those that were named.
func (h Hardware) FindToWipe(want Disk, named []Disk) (Disk, error) {
	disk, found := h.Find(want)
	switch {
	case !slices.ContainsFunc(h.Disks, want.SameAs):
		return disk, fmt.Errorf("the machine has no disk with the serial, WWN, model and size of %s", want)
	case !found:
		return disk, fmt.Errorf("%s has the same serial, WWN, model and size as another disk, so the two cannot be told apart", want)
	}
	for _, holder := range disk.Holders {
		for _, path := range holder.AlsoOn {
			isNamed := func(other Disk) bool { return other.Path == path && slices.ContainsFunc(named, other.SameAs) }
			if !slices.ContainsFunc(h.Disks, isNamed) {
				return disk, fmt.Errorf("%s is part of %s (%s), which is also on %s and would be damaged; name that disk too, or unplug it",
					disk, holder.Path, holder.Type, path)
			}
		}
	}
	return disk, nil
}

// DisksToWipe returns the named disks as the machine last reported them, each once, or says why they cannot be wiped.
func (v MachineView) DisksToWipe(named []Disk) (disks []Disk, err error) {
	switch status := v.Status; {
	case status.Phase == PhaseRetired && status.Hardware == nil:
		return nil, fmt.Errorf("%s has never reported its disks, so none can be named", v.Name)
	case status.Dropped:
		return nil, fmt.Errorf("%s is not retired; list it in the rack file again, and then run `pilotlight remove %[1]s`", v.Name)
	case status.Phase != PhaseRetired && status.InstalledAt.IsZero():
		return nil, fmt.Errorf("%s is %s, and only a retired machine is wiped; install it, and then run `pilotlight remove %[1]s`",
			v.Name, status.Phase)
	case status.Phase != PhaseRetired:
		return nil, fmt.Errorf("%s is %s, and only a retired machine is wiped; run `pilotlight remove %[1]s` first", v.Name, status.Phase)
	}
	for _, want := range named {
		disk, err := v.Status.Hardware.FindToWipe(want, named)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", v.Name, err)
		}
		if !slices.ContainsFunc(disks, disk.SameAs) {
			disks = append(disks, disk)
		}
	}
	return disks, nil
}
