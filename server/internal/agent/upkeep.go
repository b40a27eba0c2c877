package agent

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/protocol"
)

const leftMarker = inventory.AgentStateDir + "/left"

// reissue takes up the appliance's extended authority. The certificate comes
// last, since the appliance repeats the step until it is shown that.
func (a *agent) reissue(identity protocol.Identity) error {
	a.config.CA = identity.CA
	config, err := json.MarshalIndent(a.config, "", "  ")
	if err == nil {
		err = errors.Join(
			renameio.WriteFile(filepath.Join(a.root, inventory.ApplianceCAPath), []byte(identity.CA), 0o644),
			renameio.WriteFile(filepath.Join(a.root, inventory.AgentConfigPath), append(config, '\n'), 0o644),
		)
	}
	if err == nil {
		err = a.identity.save(identity.Certificate)
	}
	a.appliance.close()
	a.appliance = nil
	return err
}

func (a *agent) stageRestore(ctx context.Context, step inventory.RestoreStep) error {
	snapshot, err := a.appliance.open(ctx, protocol.SnapshotPath, nil)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return a.host.StageRestore(ctx, step, snapshot)
}

// leave reboots only once, or a machine whose disk is first in its boot order would do nothing else.
func (a *agent) leave(ctx context.Context, then string) error {
	err := a.host.Leave(ctx)
	if _, statErr := os.Stat(leftMarker); statErr == nil && then == "reboot" {
		sleep(ctx, 10*time.Second)
		return err
	}
	err = errors.Join(err, os.WriteFile(leftMarker, nil, 0o600))
	syscall.Sync()
	return errors.Join(err, a.shutDown(ctx, then))
}
