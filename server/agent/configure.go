package agent

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/crypto/ssh"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/node"
)

// sshd reads only the file that update-ssh-keys makes of the fragments below a user's home.
const (
	ignitionKeys = ".ssh/authorized_keys.d/ignition"
	rackKeys     = ".ssh/authorized_keys.d/pilotlight"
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
	_, err = s.Run(ctx, "update-ssh-keys", "-u", "core")
	return err
}

// sameKey ignores all but the keys of two lines, since update-ssh-keys rewrites what it reads.
func sameKey(a, b string) bool {
	first, _, _, _, firstErr := ssh.ParseAuthorizedKey([]byte(a))
	second, _, _, _, secondErr := ssh.ParseAuthorizedKey([]byte(b))
	return firstErr == nil && secondErr == nil && bytes.Equal(first.Marshal(), second.Marshal())
}

// writeFragment leaves the user owning the fragment and its directories. The temporary file
// is at the top of home, since every file in the fragments' directory counts.
func writeFragment(home *os.Root, name string, keys []string) error {
	info, err := home.Stat(".")
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(name, renameio.WithRoot(home), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	owner := info.Sys().(*syscall.Stat_t)
	uid, gid, dir := int(owner.Uid), int(owner.Gid), path.Dir(name)
	_, err = file.WriteString(lines(keys))
	err = errors.Join(err, file.Chown(uid, gid), home.MkdirAll(dir, 0o700), home.Lchown(".ssh", uid, gid), home.Lchown(dir, uid, gid))
	if err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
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
	name := s.Path("etc/hosts")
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
	if err := renameio.WriteFile(s.Path(inventory.BannerPath), []byte(banner), 0o644); err != nil {
		return err
	}
	_ = s.Systemctl(ctx, "restart", "issuegen.service")
	_, _ = s.Run(ctx, "agetty", "--reload")
	return nil
}
