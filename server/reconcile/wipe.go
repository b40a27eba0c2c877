package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// wipes is true of a live agent that has enrolled for a wipe, also once that has ended.
func (c *Call) wipes() bool { return c.Report.Live && c.enrolledToWipe(c.Store.State(c.Name)) }

func (c *Call) enrolledToWipe(state lifecycle.State) bool {
	return state.Wipe != nil && state.Wipe.AgentKey == c.Key
}

// recordWipe stores the disks that the agent has found, and its progress on them.
func (c *Call) recordWipe() error {
	c.Store.NoteCall(c.Name)
	if hardware := c.Report.Hardware; hardware != nil {
		if err := protocol.CheckHardware(*hardware, protocol.MaxRequestBytes); err != nil {
			return err
		}
		// The next wipe or install is then asked about the disks as they are now.
		err := c.Store.Amend(c.Name, func(state *lifecycle.State) error {
			if !c.enrolledToWipe(*state) {
				return ErrNotAgent
			}
			state.Hardware = hardware
			return nil
		})
		if err != nil {
			return err
		}
	}
	var errs []error
	for _, news := range c.Report.Wiped {
		errs = append(errs, c.Store.RecordWipe(c.Name, c.Key, bounded(news)))
	}
	return errors.Join(errs...)
}

// bounded keeps an agent's words short, and each on one line but for the error's.
func bounded(news inventory.DiskWipe) inventory.DiskWipe {
	line := func(text string) string { return fmt.Sprintf("%.600s", strings.Join(strings.Fields(text), " ")) }
	news.Method, news.Why, news.Verified = inventory.WipeMethod(line(string(news.Method))), line(news.Why), line(news.Verified)
	news.Error, news.Percent, news.EndedAt = fmt.Sprintf("%.1000s", news.Error), min(max(news.Percent, 0), 100), time.Time{}
	if !news.Pending() && (news.Outcome != inventory.DiskErased || news.Verified == "") {
		return news.Failed(cmp.Or(news.Error, "its agent has not verified the result"))
	}
	return news
}

// wipeStep is the only place that decides to wipe a disk. Its agent gets no other step than that and the power-off.
func (c *Call) wipeStep() (protocol.Step, error) {
	state := c.Store.State(c.Name)
	if !c.enrolledToWipe(state) {
		return idle, ErrNotAgent
	}
	for _, disk := range state.Wipe.Disks {
		if !disk.Pending() {
			continue
		}
		if err := c.checkWipe(state, disk.Disk); err != nil {
			disk = disk.Failed(err.Error())
		}
		// This marks the wipe as begun before the agent can write.
		if err := c.Store.RecordWipe(c.Name, c.Key, bounded(disk)); err != nil {
			return idle, err
		}
	}

	state, now := c.Store.State(c.Name), time.Now()
	if !c.enrolledToWipe(state) {
		return idle, ErrNotAgent
	}
	step := protocol.Step{Kind: protocol.EndWipe, Status: fmt.Sprintf("%s: %s", state.Phase, state.WipeStatus(now))}
	if state.Wiping(now) {
		step.Kind = protocol.Wipe
		step.Wipe.Disks = slices.DeleteFunc(slices.Clone(state.Wipe.Disks), func(d inventory.DiskWipe) bool { return !d.Pending() })
	} else if result := c.Report.Result; result != nil && result.Step == protocol.EndWipe {
		step.Kind = protocol.Idle // It has failed to power off, and tries again after a pause.
	}
	return step, nil
}

// checkWipe says why the calling agent must not, or cannot, erase a disk.
func (c *Call) checkWipe(state lifecycle.State, disk inventory.Disk) error {
	switch result := c.Report.Result; {
	case result != nil && result.Error != "":
		return fmt.Errorf("%.20s failed: %s", result.Step, result.Error)
	case c.Report.Hardware == nil:
		return errors.New("its agent has reported no disks")
	case disk.Serial == "" && disk.WWN == "" && !c.Report.Hardware.Has(state.BootMAC):
		return errors.New("it has no serial or WWN, and the machine that has booted lacks the NIC of the one that reported it")
	}
	_, err := c.Report.Hardware.FindToWipe(disk, state.Wipe.Named())
	return err
}
