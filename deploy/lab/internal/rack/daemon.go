package rack

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
)

// OperatorAddress is where the daemon serves its API and status page.
const OperatorAddress = "127.0.0.1:7070"

// StartDaemon runs `pilotlight serve`, and returns once it answers.
func (r *Rack) StartDaemon(ctx context.Context) error {
	if err := r.LaunchDaemon(ctx); err != nil {
		return err
	}
	return r.AwaitDaemon(ctx)
}

// LaunchDaemon is StartDaemon without the wait.
func (r *Rack) LaunchDaemon(ctx context.Context) error {
	log, err := os.OpenFile(r.path("daemon.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	// It outlives ctx, so that it can explain a failure.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	daemon := command.New(running, r.pilotlight, "serve", "--data-dir", r.DataDir(), "--rack", r.path("rack.yaml"),
		"--interface", sandbox.Bridge, "--ipxe-dir", r.supplies.IPXE, "--listen", OperatorAddress)
	daemon.Args = append(daemon.Args, r.ServeFlags...)
	daemon.Stdout, daemon.Stderr = log, log
	if err := daemon.Start(); err != nil {
		stop()
		return err
	}
	r.daemonPID = daemon.Process.Pid
	var killed atomic.Bool
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = daemon.Wait() // ProcessState says more
		if running.Err() == nil && !killed.Load() {
			r.fault(fmt.Errorf("the daemon stopped by itself: %s", daemon.ProcessState))
		}
	}()
	r.stopDaemon = func() error {
		stop()
		<-ended
		if !daemon.ProcessState.Success() {
			return fmt.Errorf("the daemon ended with %s", daemon.ProcessState)
		}
		return nil
	}
	r.killDaemon = func() error {
		killed.Store(true)
		err := daemon.Process.Kill()
		<-ended
		stop()
		r.stopDaemon = func() error { return nil }
		return err
	}
	return nil
}

// AwaitDaemon returns once the daemon answers.
func (r *Rack) AwaitDaemon(ctx context.Context) error {
	return Eventually(ctx, 30*time.Second, func(ctx context.Context) error {
		_, err := r.Status(ctx)
		return err
	})
}

// StopDaemon sends SIGTERM, and reports an error unless the daemon ends cleanly.
func (r *Rack) StopDaemon() error { return r.stopDaemon() }

// KillDaemon sends SIGKILL to a running daemon, and waits for its end.
func (r *Rack) KillDaemon() error { return r.killDaemon() }

// DataDir returns the daemon's data directory.
func (r *Rack) DataDir() string { return r.path("data") }

// LoseData deletes the data directory of a daemon that has stopped.
func (r *Rack) LoseData() error { return os.RemoveAll(r.DataDir()) }

// Restore runs `pilotlight restore` on a new, empty data directory.
func (r *Rack) Restore(ctx context.Context, backup, passphraseFile string) error {
	if err := os.Mkdir(r.DataDir(), 0o700); err != nil {
		return err
	}
	_, err := r.Standalone(ctx, "restore", backup, "--data-dir", r.DataDir(), "--passphrase-file", passphraseFile)
	return err
}

// UseLastRelease makes the last release's binary the CLI, and the daemon from its next start on, until undo is called.
func (r *Rack) UseLastRelease() (undo func()) {
	build := r.pilotlight
	r.pilotlight = r.supplies.Released
	return func() { r.pilotlight = build }
}

// UseAnotherBuild makes a binary with another hash the CLI, and the daemon from its next start on.
func (r *Rack) UseAnotherBuild() error {
	binary, err := os.ReadFile(r.pilotlight)
	if err != nil {
		return err
	}
	r.pilotlight = r.path("another-" + filepath.Base(r.pilotlight))
	return os.WriteFile(r.pilotlight, append(binary, 0), 0o755)
}

// Build returns the SHA-256 of the binary in use.
func (r *Rack) Build() (string, error) {
	binary, err := os.ReadFile(r.pilotlight)
	return fmt.Sprintf("%x", sha256.Sum256(binary)), err
}

// StoredImage returns the path of the daemon's copy of Flatcar's disk image.
func (r *Rack) StoredImage() (string, error) {
	image, err := os.ReadFile(filepath.Join(r.supplies.Upstream.Release, standin.ImageFile))
	return r.path(fmt.Sprintf("data/assets/sha256/%x", sha256.Sum256(image))), err
}

// UnpackedImage returns the path of the file that the daemon has made of that, and gives to machines.
func (r *Rack) UnpackedImage() (string, error) {
	var index struct {
		Names map[string]struct{ SHA256 string }
	}
	stored, storedErr := r.StoredImage()
	text, err := os.ReadFile(r.path("data/assets/index.json"))
	err = errors.Join(storedErr, err, json.Unmarshal(text, &index))
	return r.path("data/assets/sha256/" + index.Names["extents/"+filepath.Base(stored)].SHA256), err
}

// DaemonLog returns all that the daemon has logged, over all its starts.
func (r *Rack) DaemonLog() (string, error) {
	log, err := os.ReadFile(r.path("daemon.log"))
	return string(log), err
}

// Pilotlight runs the CLI against the daemon, and returns what it prints.
func (r *Rack) Pilotlight(ctx context.Context, args ...string) (string, error) {
	token, err := r.Token()
	if err != nil {
		return "", err
	}
	cmd := command.New(ctx, r.pilotlight, args...)
	cmd.Env = append(os.Environ(), "PILOTLIGHT_URL=http://"+OperatorAddress, "PILOTLIGHT_TOKEN="+token)
	return command.Output(cmd)
}
