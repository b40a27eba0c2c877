// Package node is the machine that an agent runs on, and its part in the cluster: kubeadm, etcd and the balancers.
package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// Host has its files below Root.
type Host struct {
	Root string
	Run  protocol.Runner
}

// Path returns where a file of the machine is.
func (h Host) Path(name string) string { return filepath.Join(h.Root, name) }

// Systemctl runs systemctl with the arguments.
func (h Host) Systemctl(ctx context.Context, args ...string) error {
	_, err := h.Run(ctx, "systemctl", args...)
	return err
}

// Has reports whether a file exists.
func (h Host) Has(name string) bool {
	_, err := os.Stat(h.Path(name))
	return err == nil
}

// Read returns a file's text without the space around it, or nothing if it cannot be read.
func (h Host) Read(name string) string {
	content, _ := os.ReadFile(h.Path(name))
	return string(bytes.TrimSpace(content))
}

// writeAll writes files by their paths below dir, and nowhere else.
func (h Host) writeAll(dir string, files map[string][]byte) error {
	for name, content := range files {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the file %q is outside %s", name, dir)
		}
		if err := h.Write(filepath.Join(dir, name), content); err != nil {
			return err
		}
	}
	return nil
}

// Write replaces a file, whole or not at all, with one that only root can read.
func (h Host) Write(name string, content []byte) error { return h.write(name, content, 0o600) }

func (h Host) write(name string, content []byte, mode fs.FileMode) error {
	dir := filepath.Dir(h.Path(name))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(h.Path(name), content, mode, renameio.WithTempDir(dir))
}

// Serve keeps a unit running with a configuration or, if that is empty, stopped.
// check is given the path of a new configuration, and may keep it from being used.
func (h Host) Serve(ctx context.Context, unit, name, config string, check func(path string) error) error {
	pending := name + ".new" // It stays until the unit has taken the configuration up.
	present, err := os.ReadFile(h.Path(name))
	switch {
	case config == "" && errors.Is(err, fs.ErrNotExist):
		return nil
	case config == "":
		return errors.Join(h.Systemctl(ctx, "stop", unit), os.Remove(h.Path(name)))
	case bytes.Equal(present, []byte(config)) && !h.Has(pending):
		return h.Systemctl(ctx, "start", unit)
	}
	if err := h.Write(pending, []byte(config)); err != nil {
		return err
	}
	if err := check(h.Path(pending)); err != nil {
		return errors.Join(err, os.Remove(h.Path(pending)))
	}
	if err := h.Write(name, []byte(config)); err != nil {
		return err
	}
	if err := h.Systemctl(ctx, "reload-or-restart", unit); err != nil {
		// A program that the boot has only just started is killed by the signal to reload.
		if err := h.Systemctl(ctx, "restart", unit); err != nil {
			return err
		}
	}
	return os.Remove(h.Path(pending))
}
