package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pilotlight/pilotlight/boot/install"
	"github.com/pilotlight/pilotlight/boot/sysext"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const (
	updateDir     = inventory.AgentStateDir + "/update"
	updatePayload = updateDir + "/flatcar_production_update.gz"
)

// sysextPayloadPath keeps the payload's name, by which flatcar-update knows its extension.
func sysextPayloadPath(payload inventory.Asset) string {
	return filepath.Join(updateDir, filepath.Base(payload.Name))
}

func (a *agent) running(ctx context.Context) inventory.Running {
	running := a.Running()
	if a.containerd == "" {
		a.containerd = a.ContainerdVersion(ctx)
	}
	running.Containerd = a.containerd
	running.PullFailures, running.RestoreError = a.puller.failures()
	running.OS, running.Agent, running.BootID = install.RunningVersion(), a.build, a.Read("/proc/sys/kernel/random/boot_id")
	running.Sysexts = sysext.Running(os.DirFS("/"))
	running.Converges, running.NetworkReverted = true, a.machine().NetworkReverted()
	return running
}

func (a *agent) prepare(ctx context.Context, step protocol.PrepareStep) error {
	files := map[string]inventory.Asset{step.Sysext.Path(): step.Sysext.Asset, updatePayload: step.Payload}
	for _, payload := range step.SysextPayloads {
		files[sysextPayloadPath(payload)] = payload
	}
	for to, asset := range files {
		if sum, _ := fileutil.SHA256(to); asset.SHA256 == "" || sum == asset.SHA256 {
			continue
		}
		if err := a.appliance.download(ctx, asset, to); err != nil {
			return err
		}
	}
	if err := sysext.CheckOnNode(ctx, a.Run, step.Sysext, step.Sysext.Path()); err != nil {
		return err
	}
	for _, image := range step.Images {
		if err := a.Pull(ctx, image); err != nil {
			return err
		}
	}
	return nil
}

func (a *agent) updateOS(ctx context.Context, step protocol.UpdateStep) error {
	// This step may be a repeat, and then the payload has gone.
	if err := a.prepare(ctx, protocol.PrepareStep{Payload: step.Payload, SysextPayloads: step.SysextPayloads}); err != nil {
		return err
	}
	defer os.RemoveAll(updateDir)
	return install.Update(ctx, a.Run, step.Version, updatePayload, collect.Map(step.SysextPayloads, sysextPayloadPath)...)
}

// replaceSelf tries the new binary first, since nothing could replace one that does not start.
func (a *agent) replaceSelf(ctx context.Context, build inventory.Asset) error {
	const next = inventory.AgentPath + ".new"
	defer os.Remove(next)
	if err := a.appliance.download(ctx, build, next); err != nil {
		return err
	}
	chmodErr := os.Chmod(next, 0o755)
	if _, err := a.Run(ctx, next, "version"); err != nil {
		return fmt.Errorf("the new agent does not run here: %w", errors.Join(chmodErr, err))
	}
	if err := os.Rename(next, inventory.AgentPath); err != nil {
		return err
	}
	a.stop()
	return nil
}
