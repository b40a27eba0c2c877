// Package agent is the loop that runs on every machine, live and installed: it
// reports, is given a step, and carries it out.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pilotlight/pilotlight/boot/install"
	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/node"
	"github.com/pilotlight/pilotlight/server/agent/converge"
)

const (
	// stepTimeout is far beyond any healthy step, and ends one that hangs.
	stepTimeout = time.Hour
	// reconfigureAfter is how long a Configure step that failed is left alone.
	reconfigureAfter = time.Minute

	// unknown matches no digest or status, so that each start sets the machine right.
	unknown = "unknown"
)

type agent struct {
	config  protocol.AgentConfig
	staging staging
	system
	log    *slog.Logger
	puller *puller
	// containerd is its version, once that is known.
	containerd string
	// report is the next one to send.
	report protocol.Report
	// reconfigureAt is set while the last Configure step has failed.
	reconfigureAt time.Time
	// kernelLoaded is true once an install has readied its system for a kexec.
	kernelLoaded bool
	wiper        install.Wiper
	// build is the SHA-256 of the running binary.
	build string
	// stop ends the process, which systemd then starts again.
	stop func()
	// appliance is nil until the agent has a certificate.
	appliance *client
	logs      logServer

	surroundings surroundings
}

// Run serves the appliance until ctx ends.
func Run(ctx context.Context, version string, log *slog.Logger) error {
	config, err := readConfig()
	if err != nil {
		return err
	}
	a := agent{
		config:  config,
		staging: staging{dir: inventory.AgentStateDir + "/staging"},
		system:  system{node.Host{Root: "/", Run: runProgram}},
		log:     log,
		report:  protocol.Report{Version: version, Started: true, Live: config.Ticket != "", Configured: unknown, Shown: unknown, ServesLogs: true},
	}
	a.puller = newPuller(a.Host, log)
	if a.build, err = fileutil.SHA256("/proc/self/exe"); err != nil {
		return err
	}
	ctx, a.stop = context.WithCancel(ctx)
	defer a.stop()
	if !a.report.Live {
		a.endTrials(ctx)
	}
	if a.InCluster() { // It may have joined under an earlier release.
		if err := a.MakeManifestDir(); err != nil {
			log.Warn("cannot make the kubelet's directory of static pods", "error", err)
		}
	}
	go a.puller.run(ctx)
	go a.logs.run(ctx)
	a.loop(ctx)
	return nil
}

// reportBackoff spaces the reports that get no answer.
var reportBackoff = wait.Backoff{Duration: time.Second, Factor: 2, Cap: 15 * time.Second, Steps: math.MaxInt}

func (a *agent) loop(ctx context.Context) {
	backoff, lastError := reportBackoff, ""
	for ctx.Err() == nil {
		err := a.turn(ctx)
		if err == nil {
			backoff, lastError = reportBackoff, ""
			continue
		}
		if err.Error() != lastError && ctx.Err() == nil {
			a.log.Warn("no answer from the appliance", "error", err)
		}
		lastError = err.Error()
		sleep(ctx, backoff.Step())

		// A live system has nothing to lose, and its next boot brings a new ticket.
		if errors.Is(err, errRefused) && a.report.Live && backoff.Duration == backoff.Cap {
			a.unloadKernel(ctx)
			a.perform(ctx, protocol.Step{Kind: protocol.Reboot})
		}
	}
}

// turn sends one report, and performs the step that comes back.
func (a *agent) turn(ctx context.Context) (err error) {
	if a.config.Unlisted != (inventory.MAC{}) {
		return a.discover(ctx)
	}
	a.report.InCluster, a.report.InEtcd = a.InCluster(), a.InEtcd()
	if a.appliance == nil {
		if a.appliance, err = a.connect(ctx); err != nil {
			return err
		}
	}
	if a.report.Live {
		a.inspect(ctx)
	} else {
		a.report.Running = new(a.running(ctx))
	}
	if a.report.Result == nil && !a.reconfigureAt.IsZero() && time.Now().After(a.reconfigureAt) {
		a.report.Configured = unknown
	}
	a.report.Now, a.report.Addresses, a.report.CPUs = time.Now(), ownAddresses(), runtime.NumCPU()
	var step protocol.Step
	if err := a.appliance.call(ctx, protocol.NextPath, a.report, &step); err != nil {
		return err
	}
	a.report.Started, a.report.Result, a.report.ClockSetBy = false, nil, 0
	a.showStatus(ctx, step.Status)
	if step.Kind != protocol.Idle {
		a.perform(ctx, step)
	}
	return nil
}

func (a *agent) showStatus(ctx context.Context, status string) {
	if status == a.report.Shown {
		return
	}
	a.report.Shown = status
	if err := a.show(ctx, ignition.Banner(a.config, status)); err != nil {
		a.log.Warn("cannot write the console's banner", "error", err)
	}
}

func (a *agent) inspect(ctx context.Context) {
	if a.wiping() {
		return
	}
	a.report.Staged, a.report.Hardware, a.report.WritesExtents = a.staging.verified, nil, true
	hardware, err := install.Inspect(ctx, a.Run)
	if err == nil {
		a.report.Hardware = &hardware
	} else if a.report.Result == nil {
		a.report.Result = &protocol.Result{Step: protocol.Inspect, Error: err.Error()}
	}
}

func (a *agent) perform(ctx context.Context, step protocol.Step) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	a.log.Info("step started", "step", step.Kind)
	a.report.Result = &protocol.Result{Step: step.Kind, ID: step.ID}
	if err := a.dispatch(ctx, step); err != nil {
		a.log.Error("step failed", "step", step.Kind, "error", err)
		a.report.Result.Error = err.Error()
		a.report.Result.Unwritten = !step.Install.Erase && errors.Is(err, install.ErrUnwritten)
	}
}

// dispatch keeps each step to its side of the install: whatever the appliance
// says, an installed system never writes Flatcar over itself.
func (a *agent) dispatch(ctx context.Context, step protocol.Step) error {
	steps := a.installedSteps(ctx, step)
	if a.report.Live {
		steps = a.liveSteps(ctx, step)
	}
	if do, known := steps[step.Kind]; known {
		return do()
	}
	return fmt.Errorf("agent %s knows no step %q for this system", a.report.Version, step.Kind)
}

func (a *agent) liveSteps(ctx context.Context, step protocol.Step) map[protocol.StepKind]func() error {
	return map[protocol.StepKind]func() error{
		protocol.Fetch:   func() error { return a.staging.fetch(ctx, a.appliance, step.Fetch) },
		protocol.Install: func() error { return a.install(ctx, step.Install) },
		protocol.Reboot:  func() error { return a.leaveLiveSystem(ctx) },
		protocol.Wipe:    func() error { return a.wipe(ctx, step.Wipe) },
		protocol.EndWipe: func() error { return a.endWipe(ctx) },
	}
}

func (a *agent) installedSteps(ctx context.Context, step protocol.Step) map[protocol.StepKind]func() error {
	return map[protocol.StepKind]func() error{
		protocol.Configure: func() error { return a.configure(ctx, step) },
		protocol.Etcd:      func() error { return a.StartEtcd(ctx, step.Etcd) },
		protocol.Init:      func() error { return a.Init(ctx, step.Kubeadm) },
		protocol.Join:      func() error { return a.Join(ctx, step.Kubeadm) },

		protocol.ConvergeQuietly: func() error { return a.converge(ctx, step.Converge, converge.Quietly) },

		protocol.Prepare:      func() error { return a.prepare(ctx, step.Prepare) },
		protocol.ReplaceAgent: func() error { return a.replaceSelf(ctx, step.Agent) },
		protocol.UpgradeEtcd:  func() error { return a.UpgradeEtcd(ctx, step.Upgrade) },
		protocol.UpgradeNode:  func() error { return a.UpgradeNode(ctx, step.Upgrade) },
		protocol.CheckSystem:  func() error { return a.checkSystem(ctx, step.Converge) },
		protocol.Converge:     func() error { return a.converge(ctx, step.Converge, converge.Restarting) },
		protocol.Reconfigure:  func() error { return a.Reconfigure(ctx, step.Reconfigure) },
		protocol.Upload:       func() error { return a.Upload(ctx, step.Upload) },
		protocol.UpdateOS:     func() error { return a.updateOS(ctx, step.Update) },
		protocol.Restart:      func() error { return a.shutDown(ctx, "reboot") },

		protocol.Refresh: func() error { return a.Refresh(ctx, step.Refresh) },
		protocol.Reissue: func() error { return a.reissue(step.Identity) },

		protocol.StageRestore:   func() error { return a.stageRestore(ctx, step.Restore) },
		protocol.StopForRestore: func() error { return a.StopForRestore(ctx, step.Restore) },
		protocol.StartRestored:  func() error { return a.StartRestored(ctx, step.Restore) },
		protocol.RestartKubelet: func() error { return a.Systemctl(ctx, "restart", "kubelet") },

		protocol.Leave: func() error { return a.leave(ctx, "poweroff") },
		protocol.Yield: func() error { return a.leave(ctx, "reboot") },
	}
}

func (s system) shutDown(ctx context.Context, how string) error {
	err := s.Systemctl(ctx, how)
	sleep(ctx, time.Minute) // Either systemd stops us, or it is worth another try.
	return err
}

// configure counts a failure as tried, so that a bad sysctl keeps no machine from the cluster.
func (a *agent) configure(ctx context.Context, step protocol.Step) error {
	a.report.Configured, a.reconfigureAt = step.Digest, time.Time{}
	err := a.identifyToRegistry(a.config.Appliance)
	a.puller.want(step.Configure)
	keptSysctls, settingsErr := a.applySettings(ctx, step.Configure, a.config.SSHKeys)
	a.report.Result.KeptSysctls = keptSysctls
	err = errors.Join(err, settingsErr, a.Balance(ctx, step.Configure))
	if err != nil {
		a.reconfigureAt = time.Now().Add(reconfigureAfter)
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
