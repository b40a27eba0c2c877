package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/agent/converge"
)

func (a *agent) machine() converge.Machine {
	return converge.Machine{Host: a.Host, Reach: a.reach, AsWritten: a.asWritten}
}

// reach shares no connection with an earlier call.
func (a *agent) reach(ctx context.Context) error {
	fresh, err := newTimelessClient(a.config)
	if err != nil {
		return err
	}
	defer fresh.close()
	return fresh.call(ctx, protocol.TimePath, nil, new(protocol.Clock))
}

func (a *agent) asWritten(name string, content []byte) []byte {
	switch {
	case name == hostsPath:
		return []byte(withoutHostsLine(string(content)))
	case strings.HasPrefix(name, inventory.RegistriesDir) && path.Base(name) == "hosts.toml":
		return []byte(ignition.WithoutClientCertificate(string(content)))
	}
	return content
}

// endTrials deals with the changes that a reboot or a crash has left undecided.
func (a *agent) endTrials(ctx context.Context) {
	if err := errors.Join(a.machine().Adopt(), a.UndoReconfiguration(ctx)); err != nil {
		a.log.Error("cannot check the machine's settings", "error", err)
	}
	switch reverted, err := a.machine().EndNetworkTrial(ctx); {
	case err != nil:
		a.log.Error("cannot end the trial of the network settings", "error", err)
	case reverted:
		a.log.Error("the new network settings do not reach the appliance; rebooting with the earlier ones")
		_ = a.shutDown(ctx, "reboot")
	}
}

// fetchSystem downloads all that a system names, and returns its config with the snippets' downloads inside.
func (a *agent) fetchSystem(ctx context.Context, system protocol.InstallStep) ([]byte, error) {
	for _, sysext := range system.Sysexts {
		if err := a.prepare(ctx, protocol.PrepareStep{Sysext: sysext}); err != nil {
			return nil, err
		}
	}
	return embed(ctx, system)
}

func (a *agent) checkSystem(ctx context.Context, step protocol.ConvergeStep) error {
	config, err := a.fetchSystem(ctx, step.System)
	if err != nil {
		return err
	}
	return a.machine().Check(config)
}

func (a *agent) converge(ctx context.Context, step protocol.ConvergeStep, mode converge.Mode) error {
	if step.Reboots {
		mode = converge.BeforeReboot
	} else if mode == converge.Quietly {
		step.System.Sysexts = nil
	}
	config, err := a.fetchSystem(ctx, step.System)
	if err != nil {
		return err
	}
	a.report.Result.Notes, err = a.machine().Converge(ctx, config, mode)
	for _, note := range a.report.Result.Notes {
		a.log.Warn(note)
	}
	// The agent's own settings may be among the files, and the next Configure step puts its additions to others back.
	a.report.Configured = unknown
	a.appliance.close()
	var readErr error
	if a.config, readErr = readConfig(); readErr != nil {
		a.stop()
	}
	return errors.Join(err, readErr)
}

func readConfig() (config protocol.AgentConfig, err error) {
	text, err := os.ReadFile(inventory.AgentConfigPath)
	if err != nil {
		return config, fmt.Errorf("the agent runs only on machines that Pilotlight booted: %w", err)
	}
	if err := json.Unmarshal(text, &config); err != nil {
		return config, fmt.Errorf("%s: %w", inventory.AgentConfigPath, err)
	}
	return config, nil
}
