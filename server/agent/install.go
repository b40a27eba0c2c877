package agent

import (
	"context"
	"fmt"

	"github.com/pilotlight/pilotlight/boot/install"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

func (a *agent) install(ctx context.Context, step protocol.InstallStep) (err error) {
	if step.Ignition, err = embed(ctx, step); err != nil {
		return fmt.Errorf("%w: %w", install.ErrUnwritten, err)
	}
	a.unloadKernel(ctx) // It belongs to the system that is about to be overwritten.
	own := []string{inventory.AgentPath, inventory.AgentKeyPath, inventory.AgentCertificatePath}
	if err := install.Install(ctx, a.Run, install.Job{Step: step, Staged: a.staging.path, Own: own, Log: a.log}); err != nil {
		return err
	}
	if step.Hooks.UsesKexec() {
		a.kernelLoaded = true // A failure may come after the load.
		if err := install.LoadKernel(ctx, a.Run, step.Disk); err != nil {
			a.report.Result.KexecError = err.Error()
			a.unloadKernel(ctx)
		}
	}
	return nil
}

// unloadKernel is needed before a plain reboot too, which systemd would turn into a kexec.
func (a *agent) unloadKernel(ctx context.Context) {
	if !a.kernelLoaded {
		return
	}
	a.kernelLoaded = false
	if _, err := a.Run(ctx, "kexec", "--unload"); err != nil {
		a.log.Warn("cannot unload the installed system's kernel", "error", err)
	}
}

// leaveLiveSystem starts the kernel that the install has loaded. Without one, or if that fails, it reboots.
func (a *agent) leaveLiveSystem(ctx context.Context) error {
	if a.kernelLoaded {
		err := a.shutDown(ctx, "kexec")
		if ctx.Err() != nil {
			return err
		}
		a.log.Warn("kexec has not happened; rebooting", "error", err)
		a.unloadKernel(ctx)
	}
	return a.shutDown(ctx, "reboot")
}
