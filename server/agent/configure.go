package agent

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/crypto/ssh"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// sshd reads only the file that update-ssh-keys makes of the fragments below a user's home.
const (
	ignitionKeys = ".ssh/authorized_keys.d/ignition"
	rackKeys     = ".ssh/authorized_keys.d/pilotlight"
)

// system is the running machine, whose files are below root.
type system struct {
	root string
	run  protocol.Runner
}

func (a *agent) configure(ctx context.Context, step protocol.ConfigureStep, installedKeys []string) (err error) {
	a.report.Result.KeptSysctls, err = a.applySettings(ctx, step, installedKeys)
	return err
}

func (s system) applySettings(ctx context.Context, step protocol.ConfigureStep, installedKeys []string) (keptSysctls []string, err error) {
	keptSysctls, err = s.setSysctls(step.Sysctls)
	return keptSysctls, errors.Join(s.authorize(ctx, step.SSHKeys, installedKeys), err, s.setHosts(step.Hosts))
}

// authorize moves the rack's keys into a fragment of their own at their first
// change, and leaves those that snippets gave where they are.
func (s system) authorize(ctx context.Context, keys, installed []string) error {
	home, err := os.OpenRoot(filepath.Join(s.root, "home/core"))
	if err != nil {
		return err
	}
	defer home.Close()
	if _, err := home.Stat(rackKeys); err != nil && slices.Equal(keys, installed) {
		return nil
	}
	// With no keys the fragment stays, empty: without any, update-ssh-keys revokes nothing.
	if err := writeFragment(home, rackKeys, keys); err != nil {
		return err
	}
	if text, err := home.ReadFile(ignitionKeys); err == nil {
		ours := func(line string) bool {
			return line == "" || slices.ContainsFunc(installed, func(key string) bool { return sameKey(key, line) })
		}
		if err := writeFragment(home, ignitionKeys, slices.DeleteFunc(strings.Split(string(text), "\n"), ours)); err != nil {
			return err
		}
	}
	_, err = s.run(ctx, "update-ssh-keys", "-u", "core")
	return err
}

// sameKey ignores all but the keys of two lines, since update-ssh-keys rewrites what it reads.
func sameKey(a, b string) bool {
	first, _, _, _, firstErr := ssh.ParseAuthorizedKey([]byte(a))
	second, _, _, _, secondErr := ssh.ParseAuthorizedKey([]byte(b))
	return firstErr == nil && secondErr == nil && bytes.Equal(first.Marshal(), second.Marshal())
}

func writeFragment(home *os.Root, name string, keys []string) error {
	info, err := home.Stat(".")
	if err != nil {
		return err
	}
	const aside = ".ssh/pilotlight.new" // Outside the directory, in which every file counts.
	owner := info.Sys().(*syscall.Stat_t)
	err = errors.Join(home.MkdirAll(path.Dir(name), 0o700), home.WriteFile(aside, []byte(lines(keys)), 0o600))
	for _, made := range []string{".ssh", path.Dir(name), aside} {
		err = errors.Join(err, home.Lchown(made, int(owner.Uid), int(owner.Gid)))
	}
	if err != nil {
		return err
	}
	return home.Rename(aside, name)
}

func lines(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, "\n") + "\n"
}

// setHosts keeps one marked line in /etc/hosts, so that a node finds the API with no name server.
func (s system) setHosts(line string) error {
	const mark = " # Pilotlight\n"
	name := filepath.Join(s.root, "etc/hosts")
	before, _ := os.ReadFile(name)
	var after strings.Builder
	if line != "" {
		after.WriteString(line + mark)
	}
	for kept := range strings.Lines(string(before)) {
		if !strings.HasSuffix(kept, mark) {
			after.WriteString(kept)
		}
	}
	if after.String() == string(before) {
		return nil
	}
	return renameio.WriteFile(name, []byte(after.String()), 0o644)
}

// show puts a banner above the login prompt. Nothing depends on it, so the
// programs that redraw the console may fail.
func (s system) show(ctx context.Context, banner string) error {
	if err := renameio.WriteFile(filepath.Join(s.root, inventory.BannerPath), []byte(banner), 0o644); err != nil {
		return err
	}
	_, _ = s.run(ctx, "systemctl", "restart", "issuegen.service")
	_, _ = s.run(ctx, "agetty", "--reload")
	return nil
}
