package reconcile

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

func (c *Call) update(event inventory.Event, message string, change func(*lifecycle.State)) error {
	return c.Store.Record(c.Name, event, message, c.whileEnrolled(change))
}

// obstruct is update, for what stands in the machine's way.
func (c *Call) obstruct(event inventory.Event, err error, change func(*lifecycle.State)) error {
	return c.Store.RecordError(c.Name, event, err, c.whileEnrolled(change))
}

func (c *Call) whileEnrolled(change func(*lifecycle.State)) func(*lifecycle.State) error {
	return func(state *lifecycle.State) error {
		if state.AgentKey != c.Key {
			return ErrNotAgent
		}
		if change != nil {
			change(state)
		}
		return nil
	}
}

// causesOfFailure names what it is when a step fails.
var causesOfFailure = map[protocol.StepKind]inventory.Cause{
	protocol.Fetch:   inventory.CauseInstallFailed,
	protocol.Install: inventory.CauseInstallFailed,
	protocol.Init:    inventory.CauseKubeadmFailed,
	protocol.Join:    inventory.CauseKubeadmFailed,
}

// record stores whatever is news in a report.
func (c *Call) record() error {
	if c.wipes() {
		return c.recordWipe()
	}
	if err := c.reclaim(); err != nil {
		return err
	}
	m, err := c.machine()
	state, report := m.State, c.Report
	if err != nil && m.Name != "" && c.Key != state.RetiredKey {
		return errors.Join(err, c.recordStranger())
	} else if err != nil {
		return err
	}
	c.Store.NoteCall(c.Name)
	if report.ClockSetBy != 0 {
		c.Store.Trace(c.Name, inventory.EventConfigured,
			fmt.Sprintf("its clock was wrong, and has been moved by %s", report.ClockSetBy.Round(time.Second)))
	}
	if report.Live {
		err = c.recordLive(state, report)
	} else {
		err = c.recordOnDisk(state, report)
	}
	if err != nil || report.Result == nil {
		return err
	}
	c.recordNotes(report.Result.Notes)
	switch result := report.Result; {
	case result.Step == protocol.ConvergeQuietly:
		return c.recordConverged(*result)
	case result.Step == protocol.Configure:
		return c.recordConfigured(state, report)
	case result.ID != "" || result.Step == protocol.Reissue:
		return c.recordUpkeep(*result)
	case result.Error != "":
		return c.recordFailure(*result)
	}
	return nil
}

// reclaim gives a machine back to its installed system, if that calls before the live one has written to the disk.
func (c *Call) reclaim() error {
	isFormer := func(state lifecycle.State) bool { return state.Former != nil && state.Former.AgentKey == c.Key }
	if c.Report.Live || !isFormer(c.Store.State(c.Name)) {
		return nil
	}
	const message = "its installed system is running, and its disk has not been written"
	return c.Store.Record(c.Name, inventory.EventPermit, message, func(state *lifecycle.State) error {
		if !isFormer(*state) {
			return ErrNotAgent
		}
		state.Reinstate()
		return nil
	})
}

func (c *Call) recordFailure(result protocol.Result) error {
	err := causesOfFailure[result.Step].Errorf("%.20s failed: %s", result.Step, result.Error)
	return c.obstruct(inventory.EventFailed, err, func(state *lifecycle.State) {
		state.Failures++
		if result.Unwritten {
			// Whatever the disk holds now is not ours.
			state.Permit, state.Installs = nil, max(state.Installs-1, 0)
		}
	})
}

// recordStranger notes an agent that we once enrolled, and no longer know.
func (c *Call) recordStranger() error {
	message := fmt.Sprintf("refused the agent with key %.16s, which is not the one enrolled", c.Key)
	if !c.Report.Live && !c.Report.InCluster && !c.Store.State(c.Name).Installed() {
		message += "; the machine runs an unrecorded install from its disk, so boot it from the network"
	}
	return c.Store.Record(c.Name, inventory.EventRefused, message, func(state *lifecycle.State) error {
		// It runs an install that this database has not heard of, as after a
		// restore. Whatever permit the database holds has been used.
		if !c.Report.Live && !state.Installed() {
			state.Permit = nil
		}
		return nil
	})
}

func (c *Call) recordLive(state lifecycle.State, report protocol.Report) error {
	if state.Installed() {
		return nil // Our answer to its last report was lost.
	}
	if state.Rebooting() {
		// Whatever has been asking in its name, it was not this machine's firmware.
		if err := c.update(inventory.EventAlive, "its agent is still running", nil); err != nil {
			return err
		}
	}
	if hardware := report.Hardware; hardware != nil && !reflect.DeepEqual(hardware, state.Hardware) {
		if err := protocol.CheckHardware(*hardware, protocol.MaxRequestBytes); err != nil {
			return err
		}
		message := fmt.Sprintf("found %.1f GiB of memory and %d usable disk(s)", float64(hardware.MemoryBytes)/(1<<30), len(hardware.Disks))
		if state.Hardware != nil {
			message = "its disks have changed"
		}
		err := c.update(inventory.EventHardware, message, func(state *lifecycle.State) {
			state.Hardware, state.AgentVersion = hardware, versionOf(report)
		})
		if err != nil {
			return err
		}
	}
	if result := report.Result; result != nil && result.Step == protocol.Install && result.Error == "" {
		return c.recordInstalled(state)
	}
	return nil
}

func (c *Call) recordInstalled(state lifecycle.State) error {
	if state.Installation == nil {
		c.Store.Trace(c.Name, inventory.EventRefused, "its agent runs an install that this database has no record of")
		return fmt.Errorf("%w: no install was begun", protocol.ErrBadRequest)
	}
	// A serial may have been pinned since the install began.
	m, _ := c.Store.Machine(c.Name)
	if err := lifecycle.CheckPins(m, state); err != nil {
		return errors.Join(fmt.Errorf("%w: %w", protocol.ErrBadRequest, err), c.hold(err))
	}
	message := "installed to " + state.Installation.Disk.String()
	if result := c.Report.Result; result != nil && result.KexecError != "" {
		message += "; it reboots, since kexec failed: " + result.KexecError
	}
	return c.update(inventory.EventInstalled, message, func(state *lifecycle.State) {
		state.FinishInstall(time.Now())
	})
}

func versionOf(report protocol.Report) string { return fmt.Sprintf("%.64s", report.Version) }
