package accept

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

const (
	// versionsScript needs no cluster, so it also answers on a machine that never joined one.
	versionsScript = `. /etc/os-release; echo "$PRETTY_NAME, Linux $(uname -r), $(systemctl --version | head -n1 | cut -d' ' -f1,2)," \
		"containerd $(containerd --version | cut -d' ' -f3), kubelet $(kubelet --version | cut -d' ' -f2)"`
	systemScript = "systemctl --failed --no-legend --plain; systemd-sysext status --no-pager; df -h / | tail -n1; free -m"
	// journalScript takes every priority, since the kubelet and containerd log their errors at the default one.
	journalScript = "sudo journalctl --boot --no-pager --no-hostname --lines=2000"
	// maxPodLogs is enough to show a cause, without each of its victims.
	maxPodLogs = 4
)

// gatherEvidence adds the machines' versions to the report and, after a failure, the logs.
func (s *session) gatherEvidence(interrupt context.Context) error {
	timeout := 3 * time.Minute
	if interrupt.Err() != nil {
		timeout = 15 * time.Second // The lab outside waits for 20.
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(interrupt), timeout)
	defer cancel()
	if s.Report.result(booted).Outcome == passed {
		s.describeMachines(ctx, timeout/3)
	}
	if !s.Report.Failed() {
		return nil
	}

	// Each source has all the time, since some will hang.
	var labLogs, machineLogs, podLogs []rack.Log
	var sources sync.WaitGroup
	sources.Go(func() {
		labLogs = s.lab.Logs(ctx) // This also fetches a kubeconfig.
		podLogs = s.unreadyPodLogs(ctx)
	})
	if s.Report.result(imported).Outcome == passed {
		machineLogs = make([]rack.Log, 2*len(s.lab.Machines))
		for i, m := range s.lab.Machines {
			sources.Go(func() { machineLogs[2*i] = s.askMachine(ctx, m, "system", systemScript) })
			sources.Go(func() { machineLogs[2*i+1] = s.askMachine(ctx, m, "journal", journalScript) })
		}
	}
	status, err := s.lab.Pilotlight(ctx, "status")
	sources.Wait()
	s.Report.fact("Host, at the end", "%s", freeSpace(s.lab.DataDir()))
	s.Report.Logs = slices.Concat([]rack.Log{rack.NewLog("status", status, err)}, labLogs, machineLogs, podLogs)
	return s.saveEvidence(ctx)
}

func (s *session) describeMachines(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, m := range s.lab.Machines {
		versions, err := s.lab.SSH(ctx, m, versionsScript)
		if err != nil {
			versions = "did not tell its versions by SSH"
		}
		s.Report.fact(m.Name, "%s", versions)
	}
}

func (s *session) askMachine(ctx context.Context, m rack.Machine, title, script string) rack.Log {
	text, err := s.lab.SSH(ctx, m, script)
	return rack.NewLog(m.Name+" "+title, text, err)
}

// saveEvidence keeps the whole logs, and the displays, where an installed Flatcar shows its emergency prompt.
func (s *session) saveEvidence(ctx context.Context) error {
	// The operator's token is the one secret that has no telltale form.
	token, _ := s.lab.Token()
	for i, log := range s.Report.Logs {
		s.Report.Logs[i].Text = redact(log.Text, token)
	}
	if err := rack.SaveLogs(s.Logs, s.Report.Logs); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	for _, m := range s.lab.Machines {
		_ = m.Screenshot(ctx, filepath.Join(s.Logs, m.Name+"-display.png")) // It may never have been on.
	}
	progress.Printf("the whole logs are in %s", s.Logs)
	return nil
}

type pod struct {
	Metadata struct{ Namespace, Name string }
	Status   struct {
		InitContainerStatuses, ContainerStatuses []struct {
			Name      string
			Ready     bool
			State     struct{ Running, Terminated *struct{} }
			LastState struct{ Terminated *struct{} }
		}
	}
}

// unreadyPodLogs returns those of the containers that have run and are not ready.
func (s *session) unreadyPodLogs(ctx context.Context) (logs []rack.Log) {
	text, err := s.lab.Kubectl(ctx, "get", "pods", "--all-namespaces", "--output=json")
	var pods struct{ Items []pod }
	if errors.Join(err, json.Unmarshal([]byte(text), &pods)) != nil {
		return nil // The lab's own list of pods says why.
	}
	for _, p := range pods.Items {
		for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
			hasRun := c.State.Running != nil || c.State.Terminated != nil || c.LastState.Terminated != nil
			if c.Ready || !hasRun || len(logs) == maxPodLogs {
				continue
			}
			text, err := s.lab.Kubectl(ctx, "logs", "--namespace", p.Metadata.Namespace, p.Metadata.Name, "--container", c.Name, "--tail=500")
			logs = append(logs, rack.NewLog(strings.Join([]string{p.Metadata.Namespace, p.Metadata.Name, c.Name}, " "), text, err))
		}
	}
	return logs
}
