package agent

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const leftMarker = inventory.AgentStateDir + "/left"

// reissue takes up the appliance's extended authority. The certificate comes
// last, since the appliance repeats the step until it is shown that.
func (a *agent) reissue(identity protocol.Identity) error {
	a.config.CA = identity.CA
	config, err := json.MarshalIndent(a.config, "", "  ")
	if err == nil {
		err = errors.Join(
			renameio.WriteFile(a.Path(inventory.ApplianceCAPath), []byte(identity.CA), 0o644),
			renameio.WriteFile(a.Path(inventory.AgentConfigPath), append(config, '\n'), 0o644),
		)
	}
	if err == nil {
		err = a.saveCertificate(identity.Certificate)
	}
	a.appliance.close()
	a.appliance = nil
	return err
}

func (a *agent) stageRestore(ctx context.Context, step protocol.RestoreStep) error {
	snapshot, err := a.appliance.open(ctx, protocol.SnapshotPath, nil)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return a.StageRestore(ctx, step, snapshot)
}

func (a *agent) leave(ctx context.Context, then string) error {
	err := a.Leave(ctx)
	return errors.Join(err, a.retire(ctx, then))
}

// retire reboots only once, or a machine whose disk is first in its boot order would do nothing else.
func (s system) retire(ctx context.Context, then string) error {
	err := s.deleteLogins()
	if s.Has(leftMarker) && then == "reboot" {
		sleep(ctx, 10*time.Second)
		return err
	}
	err = errors.Join(err, os.WriteFile(s.Path(leftMarker), nil, 0o600))
	syscall.Sync()
	return errors.Join(err, s.shutDown(ctx, then))
}

// deleteLogins leaves the agent's identity and settings, by which a system that boots again is told to stop.
func (s system) deleteLogins() error {
	err := os.Remove(s.Path(ignition.DiskConfigPath))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, name := range ignition.LoginFiles() {
		// These are emptied, since units that name them would fail without them.
		name = s.Path(name)
		if info, statErr := os.Lstat(name); statErr == nil && info.Mode().IsRegular() {
			err = errors.Join(err, os.Truncate(name, 0))
		}
	}
	return err
}
