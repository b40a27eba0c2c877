package agent

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/node"
)

func writeFiles(t *testing.T, root string, files map[string]string) {
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
}

func TestASystemThatLeavesKeepsNoLogin(t *testing.T) {
	root, identity := t.TempDir(), []string{inventory.AgentKeyPath, inventory.AgentCertificatePath}
	files := map[string]string{"/oem/config.ign": "s3cret", "/etc/pilotlight/proxy.env": "s3cret", "/etc/containerd/config.toml": "s3cret"}
	needed := append([]string{inventory.AgentConfigPath}, identity...) // To be told again, if it boots again.
	for _, name := range needed {
		files[name] = "needed"
	}
	writeFiles(t, root, files)

	for range 2 {
		ctx, poweredOff := context.WithCancel(t.Context())
		s := system{node.Host{Root: root, Run: func(_ context.Context, program string, args ...string) ([]byte, error) {
			if command := program + " " + strings.Join(args, " "); command != "systemctl poweroff" {
				t.Errorf("it ran %s", command)
			}
			poweredOff()
			return nil, nil
		}}}
		must(t, s.retire(ctx, "poweroff"))
		if ctx.Err() == nil {
			t.Error("it stays on")
		}
		poweredOff()
	}
	must(t, filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(name); strings.Contains(string(text), "s3cret") {
			t.Errorf("%s still holds a login", strings.TrimPrefix(name, root))
		}
		return err
	}))
	for _, name := range needed {
		if text, err := os.ReadFile(filepath.Join(root, name)); string(text) != "needed" {
			t.Errorf("%s: got %q, %v", name, text, err)
		}
	}
}
