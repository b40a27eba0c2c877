package rack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
)

// A Log is some evidence of what happened.
type Log struct{ Title, Text string }

// NewLog returns text as it is safe to print, or else the reason why there is none.
func NewLog(title, text string, err error) Log {
	if err != nil {
		text = err.Error()
	}
	return Log{title, controls.ReplaceAllString(text, "")}
}

// Postmortem prints the end of every log, and saves each whole in dir.
func (r *Rack) Postmortem(w io.Writer, dir string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	logs := r.Logs(ctx)
	for _, log := range logs {
		fmt.Fprintf(w, "\n──── %s\n%s\n", log.Title, command.Tail(log.Text, 40))
	}
	fmt.Fprintf(w, "\nThe whole logs are in %s.\n", dir)
	return SaveLogs(dir, logs)
}

// SaveLogs replaces dir with one that has a file for each log.
func SaveLogs(dir string, logs []Log) error {
	errs := []error{os.RemoveAll(dir), os.MkdirAll(dir, 0o755)}
	for _, log := range logs {
		errs = append(errs, os.WriteFile(filepath.Join(dir, strings.ReplaceAll(log.Title, " ", "-")+".log"), []byte(log.Text), 0o600))
	}
	return errors.Join(errs...)
}

// Logs collects those of the daemon, the machines, the peers and the cluster.
func (r *Rack) Logs(ctx context.Context) []Log {
	log, err := r.DaemonLog()
	logs := []Log{NewLog("daemon", log, err)}
	for _, m := range r.Machines {
		console, err := os.ReadFile(m.ConsoleFile())
		logs = append(logs, NewLog(m.Name+" console", string(console), err))
		timeline, err := r.Pilotlight(ctx, "explain", m.Name)
		logs = append(logs, NewLog(m.Name+" timeline", timeline, err))
	}
	peerLogs, _ := filepath.Glob(r.path("peers/*/*.log")) // the pattern is well formed
	for _, path := range peerLogs {
		log, err := os.ReadFile(path)
		logs = append(logs, NewLog(filepath.Base(filepath.Dir(path))+" "+strings.TrimSuffix(filepath.Base(path), ".log"), string(log), err))
	}
	if r.supplies.Kubectl != "" && (r.FetchKubeconfig(ctx) == nil || r.hasKubeconfig()) {
		pods, err := r.Kubectl(ctx, "get", "nodes,pods", "--all-namespaces", "--output=wide", "--request-timeout=5s")
		logs = append(logs, NewLog("pods", pods, err))
		events, err := r.Kubectl(ctx, "events", "--all-namespaces", "--types=Warning", "--request-timeout=5s")
		logs = append(logs, NewLog("warnings", events, err))
	}
	return logs
}

// controls are the escape sequences with which firmware would repaint the user's terminal.
var controls = regexp.MustCompile(`\x1b\[[0-9;=?]*[A-Za-z]|[\x00-\x08\x0b-\x1f]`)
