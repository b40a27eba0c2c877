package machineapi

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// session is one request of an enrolled agent. Every read and write checks the
// key again, since another enrolment can revoke it at any moment.
type session struct {
	*API
	name, key   string
	certificate *x509.Certificate
}

func (a *API) session(r *http.Request) (session, error) {
	if r.TLS == nil || len(r.TLS.VerifiedChains) == 0 {
		return session{}, errNotAgent
	}
	certificate := r.TLS.VerifiedChains[0][0]
	key, err := protocol.KeyID(certificate.PublicKey)
	return session{a, certificate.Subject.CommonName, key, certificate}, err
}

func (s session) load() (inventory.Machine, lifecycle.State, error) {
	m, listed := s.Store.Machine(s.name)
	state := s.Store.State(s.name)
	if !listed || state.AgentKey != s.key {
		return m, state, errNotAgent
	}
	return m, state, nil
}

func (s session) update(event inventory.Event, message string, change func(*lifecycle.State)) error {
	return s.Store.Record(s.name, event, message, s.whileEnrolled(change))
}

// obstruct is update, for what stands in the machine's way.
func (s session) obstruct(event inventory.Event, err error, change func(*lifecycle.State)) error {
	return s.Store.RecordError(s.name, event, err, s.whileEnrolled(change))
}

func (s session) whileEnrolled(change func(*lifecycle.State)) func(*lifecycle.State) error {
	return func(state *lifecycle.State) error {
		if state.AgentKey != s.key {
			return errNotAgent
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
func (s session) record(report protocol.Report) error {
	if err := s.reclaim(report); err != nil {
		return err
	}
	m, state, err := s.load()
	if errors.Is(err, errNotAgent) && m.Name != "" && s.key != state.RetiredKey {
		return errors.Join(err, s.recordStranger(report))
	} else if err != nil {
		return err
	}
	if report.ClockSetBy != 0 {
		s.Store.Trace(s.name, inventory.EventConfigured,
			fmt.Sprintf("its clock was wrong, and has been moved by %s", report.ClockSetBy.Round(time.Second)))
	}
	if report.Live {
		err = s.recordLive(state, report)
	} else {
		err = s.recordOnDisk(state, report)
	}
	switch result := report.Result; {
	case err != nil || result == nil:
		return err
	case result.Step == protocol.Configure:
		return s.recordConfigured(state, report)
	case result.ID != "" || result.Step == protocol.Reissue:
		return s.recordUpkeep(*result)
	case result.Error != "":
		return s.recordFailure(*result)
	}
	return nil
}

// reclaim gives a machine back to its installed system, if that calls before the live one has written to the disk.
func (s session) reclaim(report protocol.Report) error {
	isFormer := func(state lifecycle.State) bool { return state.Former != nil && state.Former.AgentKey == s.key }
	if report.Live || !isFormer(s.Store.State(s.name)) {
		return nil
	}
	return s.Store.Record(s.name, inventory.EventPermit, "its installed system is running, and its disk has not been written", func(state *lifecycle.State) error {
		if !isFormer(*state) {
			return errNotAgent
		}
		state.Reinstate()
		return nil
	})
}

func (s session) recordFailure(result protocol.Result) error {
	return s.obstruct(inventory.EventFailed, causesOfFailure[result.Step].Errorf("%.20s failed: %s", result.Step, result.Error), func(state *lifecycle.State) {
		state.Failures++
		if result.Unwritten {
			// Whatever the disk holds now is not ours.
			state.Permit, state.Installs = nil, max(state.Installs-1, 0)
		}
	})
}

// recordStranger notes an agent that we once enrolled, and no longer know.
func (s session) recordStranger(report protocol.Report) error {
	message := fmt.Sprintf("refused the agent with key %.16s, which is not the one enrolled", s.key)
	return s.Store.Record(s.name, inventory.EventRefused, message, func(state *lifecycle.State) error {
		// It runs an install that this database has not heard of, as after a
		// restore. Whatever permit the database holds has been used.
		if !report.Live && !state.Installed() {
			state.Permit = nil
		}
		return nil
	})
}

func (s session) recordLive(state lifecycle.State, report protocol.Report) error {
	if state.Installed() {
		return nil // Our answer to its last report was lost.
	}
	if state.Rebooting() {
		// Whatever has been asking in its name, it was not this machine's firmware.
		if err := s.update(inventory.EventAlive, "its agent is still running", nil); err != nil {
			return err
		}
	}
	if hardware := report.Hardware; hardware != nil && !reflect.DeepEqual(hardware, state.Hardware) {
		if err := checkHardware(*hardware, maxRequestBytes); err != nil {
			return err
		}
		message := fmt.Sprintf("found %.1f GiB of memory and %d usable disk(s)", float64(hardware.MemoryBytes)/(1<<30), len(hardware.Disks))
		if state.Hardware != nil {
			message = "its disks have changed"
		}
		err := s.update(inventory.EventHardware, message, func(state *lifecycle.State) {
			state.Hardware, state.AgentVersion = hardware, versionOf(report)
		})
		if err != nil {
			return err
		}
	}
	if result := report.Result; result != nil && result.Step == protocol.Install && result.Error == "" {
		return s.recordInstalled(state)
	}
	return nil
}

func (s session) recordOnDisk(state lifecycle.State, report protocol.Report) error {
	// Only a finished install carries the key to the disk, so this is proof of
	// one, even if the machine lost power before it could say so.
	if !state.Installed() {
		if err := s.recordInstalled(state); err != nil {
			return err
		}
	}
	if report.Started || state.DiskBootAt.IsZero() {
		err := s.update(inventory.EventDiskBoot, "running from its disk", func(state *lifecycle.State) {
			state.DiskBootAt, state.AgentVersion = time.Now().UTC(), versionOf(report)
		})
		if err != nil {
			return err
		}
	}
	if err := s.recordRunning(state, report.Running); err != nil {
		return err
	}
	if report.InEtcd && !state.InEtcd && state.Has(inventory.DutyEtcd) {
		err := s.update(inventory.EventMembership, "etcd has been started", func(state *lifecycle.State) {
			state.InEtcd, state.Failures = true, 0
		})
		if err != nil {
			return err
		}
	}
	if report.InCluster == state.InCluster {
		return nil
	}
	message := "kubeadm has finished"
	if !report.InCluster {
		message = "it is no longer in a cluster"
	}
	return s.update(inventory.EventMembership, message, func(state *lifecycle.State) {
		state.InCluster, state.Failures = report.InCluster, 0
	})
}

func (s session) recordInstalled(state lifecycle.State) error {
	if state.Installation == nil {
		s.Store.Trace(s.name, inventory.EventRefused, "its agent runs an install that this database has no record of")
		return fmt.Errorf("%w: no install was begun", errBadRequest)
	}
	// A serial may have been pinned since the install began.
	m, _ := s.Store.Machine(s.name)
	if err := lifecycle.CheckPins(m, state); err != nil {
		return errors.Join(fmt.Errorf("%w: %w", errBadRequest, err), s.obstruct(inventory.EventHeld, err, nil))
	}
	return s.update(inventory.EventInstalled, "installed to "+state.Installation.Disk.String(), func(state *lifecycle.State) {
		state.FinishInstall(time.Now())
	})
}

func versionOf(report protocol.Report) string { return fmt.Sprintf("%.64s", report.Version) }
