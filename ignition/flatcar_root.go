package ignition

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// entryKind is what Flatcar has at a path when Ignition runs.
type entryKind int

const (
	absent entryKind = iota
	regularFile
	symlink
	directory
	// likelyFile is one that its package installs, and that Flatcar's build was not seen to remove.
	likelyFile
)

// root maps paths to what is there.
type root map[string]entryKind

func (r root) with(kind entryKind, inEtc string) root {
	more := maps.Clone(r)
	for name := range strings.FieldsSeq(inEtc) {
		more[path.Join("/etc", name)] = kind
	}
	return more
}

// These follow flatcar/baselayout, init and scripts, at 4081.3.10 and 4593.2.5.
// They hold what a snippet is apt to write, and not the whole of /etc.
var (
	anyRoot = root{
		"/home": directory, "/home/core": directory, "/home/core/.ssh": directory, "/root": directory, "/mnt": directory, "/var/log": directory,
	}.
		with(regularFile, `hosts passwd group shadow gshadow environment login.defs securetty default/useradd nscd.conf request-key.conf
			ntp.conf logrotate.conf sssd/sssd.conf tcsd.conf ssl/openssl.cnf selinux/config selinux/semanage.conf
			audit/auditd.conf audit/rules.d/00-clear.rules audit/rules.d/80-selinux.rules audit/rules.d/99-default.rules
			ssh/sshd_config ssh/ssh_config ssh/sshd_config.d/50-flatcar-sshd.conf ssh/ssh_config.d/50-flatcar-ssh.conf
			bash/bashrc bash/bash_logout skel/.bashrc skel/.bash_profile skel/.bash_logout`).
		with(symlink, `resolv.conf nsswitch.conf motd issue profile profile.d/flatcar-profile.sh inputrc shells sudo.conf vim/vimrc
			os-release lsb-release ld.so.conf mtab`).
		with(directory, `profile.d sudoers.d ssh ssh/sshd_config.d ssh/ssh_config.d ssl security selinux audit audit/rules.d skel`).
		with(likelyFile, `iscsi/iscsid.conf systemd/journald.conf systemd/logind.conf systemd/resolved.conf`).
		with(likelyFile, `systemd/system.conf systemd/timesyncd.conf`)

	ltsRoot = anyRoot.with(symlink, `login.defs securetty default/useradd nscd.conf request-key.conf ssl/openssl.cnf
		security/limits.conf security/access.conf security/group.conf security/namespace.conf security/pam_env.conf security/time.conf`)
	stableRoot = anyRoot.with(symlink, "environment")
)

func rootOf(os inventory.OS) root {
	switch major := os.Major(); {
	case major == 4081:
		return ltsRoot
	case major >= 4593:
		return stableRoot
	}
	return anyRoot
}

// legacyDir is a link to flatcarDir, which configs from Container Linux still write through.
const legacyDir, flatcarDir = "/etc/coreos", "/etc/flatcar"

// volatileDirs have a tmpfs mounted over what Ignition wrote.
var volatileDirs = []string{"/run", "/var/run", "/var/lock", "/tmp"}

// eachNode calls visit with every file, directory and link, and its path in the config.
func eachNode(c types.Config, visit func(at string, node types.Node, kind entryKind)) {
	for i, file := range c.Storage.Files {
		visit(fmt.Sprintf("storage.files[%d]", i), file.Node, regularFile)
	}
	for i, dir := range c.Storage.Directories {
		visit(fmt.Sprintf("storage.directories[%d]", i), dir.Node, directory)
	}
	for i, link := range c.Storage.Links {
		visit(fmt.Sprintf("storage.links[%d]", i), link.Node, symlink)
	}
}

// obstacle returns the file or link that stands at name, or in place of one of its directories.
func (r root) obstacle(name string) string {
	for ; name != "/" && name != "."; name = path.Dir(name) {
		if r[name] != absent && r[name] != directory {
			return name
		}
	}
	return ""
}

// touchedBy reports whether [root.faults] could find anything, or be swayed by the config.
func (r root) touchedBy(c types.Config) (touched bool) {
	eachNode(c, func(_ string, node types.Node, _ entryKind) {
		name := path.Clean(node.Path)
		touched = touched || r[name] != absent || r.obstacle(name) != "" || under(name, legacyDir) || volatileDir(name) != ""
	})
	return touched
}

func volatileDir(name string) string {
	found, _ := collect.Find(volatileDirs, func(dir string) bool { return under(name, dir) })
	return found
}

// faults finds the paths of own at which Ignition would stop, given all of the machine's snippets.
func (r root) faults(own, all types.Config) (problems inventory.Problems) {
	var overwritten []string
	eachNode(all, func(_ string, node types.Node, _ entryKind) {
		if util.IsTrue(node.Overwrite) {
			overwritten = append(overwritten, path.Clean(node.Path))
		}
	})
	hasContents := func(name string) bool {
		return slices.ContainsFunc(all.Storage.Files, func(f types.File) bool { return f.Path == name && f.Contents.Source != nil })
	}
	eachNode(own, func(at string, node types.Node, kind entryKind) {
		at, name := at+".path", path.Clean(node.Path)
		obstacle := r.obstacle(name)
		onlyAppends := kind == regularFile && !hasContents(node.Path)
		switch existing := r[name]; {
		case name == legacyDir+"/update.conf":
			problems.Addf(at, "%s leads to %s/update.conf, which is Pilotlight's own; %s", name, flatcarDir, settingFor[flatcarDir+"/update.conf"])
		case volatileDir(name) != "":
			problems.Warnf(at, "%s is empty after every boot, so this is never seen; use /etc/tmpfiles.d", volatileDir(name))
		case slices.ContainsFunc(overwritten, func(cleared string) bool { return under(cmp.Or(obstacle, name), cleared) }):
		case obstacle != "" && obstacle != name:
			problems.Addf(at, "%s is not a directory on Flatcar, so the first boot would fail", obstacle)
		case existing == absent, existing == directory && kind == directory, onlyAppends && (existing == regularFile || existing == likelyFile):
		case existing == directory:
			problems.Addf(at, "%s is a directory on Flatcar, so the first boot would fail; use a path below it, or overwrite: true", name)
		case existing == likelyFile:
			problems.Warnf(at, "Flatcar may have %s already, and the first boot would then fail; add overwrite: true", name)
		case onlyAppends:
			problems.Addf(at, "%s is a link on Flatcar, so the first boot would fail; give the whole file as contents, with overwrite: true", name)
		default:
			problems.Addf(at, "Flatcar has %s already, so the first boot would fail; add overwrite: true", name)
		}
	})
	return problems
}
