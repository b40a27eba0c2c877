package agent

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/crypto/ssh"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/node"
	"github.com/pilotlight/pilotlight/server/agent/converge"
)

const (
	// rackKeys is a fragment, as [converge.IgnitionKeys] is.
	rackKeys  = ".ssh/authorized_keys.d/pilotlight"
	hostsPath = "/etc/hosts"
	hostsMark = " # Pilotlight\n"
)

// system is the running machine. Its methods are those that need nothing else of the agent.
type system struct{ node.Host }

func (s system) applySettings(ctx context.Context, step protocol.ConfigureStep, installedKeys []string) (keptSysctls []string, err error) {
	keptSysctls, err = s.setSysctls(step.Sysctls)
	return keptSysctls, errors.Join(s.authorize(ctx, step.SSHKeys, installedKeys), err, s.setHosts(step.Hosts))
}

// authorize moves the rack's keys into a fragment of their own at their first
// change, and leaves those that snippets gave where they are.
func (s system) authorize(ctx context.Context, keys, installed []string) error {
	home, err := os.OpenRoot(s.Path("home/core"))
	if err != nil {
		return err
	}
	defer home.Close()
	if _, err := home.Stat(rackKeys); err != nil && slices.Equal(keys, installed) {
		return nil
	}
	// With no keys the fragment stays, empty: without any, update-ssh-keys revokes nothing.
	if err := converge.WriteKeys(home, rackKeys, keys); err != nil {
		return err
	}
	if text, err := home.ReadFile(converge.IgnitionKeys); err == nil {
		ours := func(line string) bool {
			return line == "" || slices.ContainsFunc(installed, func(key string) bool { return sameKey(key, line) })
		}
		if err := converge.WriteKeys(home, converge.IgnitionKeys, slices.DeleteFunc(strings.Split(string(text), "\n"), ours)); err != nil {
			return err
		}
	}
	_, err = s.Run(ctx, "update-ssh-keys", "-u", "core")
	return err
}

// sameKey ignores all but the keys of two lines, since update-ssh-keys rewrites what it reads.
func sameKey(a, b string) bool {
	first, _, _, _, firstErr := ssh.ParseAuthorizedKey([]byte(a))
	second, _, _, _, secondErr := ssh.ParseAuthorizedKey([]byte(b))
	return firstErr == nil && secondErr == nil && bytes.Equal(first.Marshal(), second.Marshal())
}

// setHosts keeps one marked line in /etc/hosts, so that a node finds the API with no name server.
func (s system) setHosts(line string) error {
	before, _ := os.ReadFile(s.Path(hostsPath))
	after := withoutHostsLine(string(before))
	if line != "" {
		after = line + hostsMark + after
	}
	if after == string(before) {
		return nil
	}
	return renameio.WriteFile(s.Path(hostsPath), []byte(after), 0o644)
}

func withoutHostsLine(hosts string) string {
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(hosts)), func(line string) bool { return strings.HasSuffix(line, hostsMark) }), "")
}

// show puts a banner above the login prompt. Nothing depends on it, so the
// programs that redraw the console may fail.
func (s system) show(ctx context.Context, banner string) error {
	if err := renameio.WriteFile(s.Path(inventory.BannerPath), []byte(banner), 0o644); err != nil {
		return err
	}
	_ = s.Systemctl(ctx, "restart", "issuegen.service")
	_, _ = s.Run(ctx, "agetty", "--reload")
	return nil
}
