package ignition

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// unknownID is that of an account whose ID is chosen at boot, or differs between releases.
const unknownID = -1

// Flatcar copies only these accounts to /etc, where useradd and usermod look.
var (
	etcUsers  = map[string]int{"root": 0, loginUser: 500}
	etcGroups = map[string]int{"root": 0, "wheel": 10, "sudo": 150, "docker": 233, loginUser: 500, "systemd-journal": unknownID}
)

// The rest stay under /usr. They can own files and their names are taken, but they cannot be changed.
var (
	usrUsers = strings.Fields(`adm bin daemon dhcp docker etcd halt lp man messagebus netperf news nobody ntp operator polkitd portage
		shutdown sshd sync syslog systemd-coredump systemd-journal-remote systemd-network systemd-oom systemd-resolve systemd-timesync
		tcpdump tss uucp`)
	usrGroups = strings.Fields(`adm audio bin cdrom cdrw console daemon dhcp dialout disk etcd floppy input kmem kvm lock lp man mem
		messagebus netperf news nobody nogroup ntp polkitd portage render sgx shadow sshd sys syslog systemd-coredump
		systemd-journal-remote systemd-network systemd-oom systemd-resolve systemd-timesync tape tcpdump tss tty usb users utmp uucp video`)
)

// namesAccounts reports whether a config has accounts, or a file whose owner Flatcar may lack.
func namesAccounts(c types.Config) bool {
	return len(c.Passwd.Users)+len(c.Passwd.Groups) > 0 || len(accountFaults(c, c)) > 0 || mergesRemote(c)
}

func mergesRemote(c types.Config) bool { return len(c.Ignition.Config.Merge) > 0 }

// accounts plays through what Ignition does: it adds the groups, then each user in turn, and then writes the files.
type accounts struct {
	inventory.Problems
	users, groups map[string]int
	// missing reports a name that nothing has made.
	missing func(at, format string, args ...any)
}

// accountFaults finds the users, groups and owners of own at which Ignition would stop, given all of the machine's snippets.
func accountFaults(own, all types.Config) inventory.Problems {
	a := &accounts{users: maps.Clone(etcUsers), groups: maps.Clone(etcGroups)}
	a.missing = a.Addf
	if mergesRemote(all) {
		a.missing = a.Warnf // That config may have it.
	}
	for _, group := range all.Passwd.Groups {
		a.addGroup(group, own.Passwd.Groups)
	}
	for _, user := range all.Passwd.Users {
		a.addUser(user, own.Passwd.Users)
	}
	eachNode(own, func(at string, node types.Node, _ entryKind) {
		a.owner(at, "user", node.User.Name, a.users, usrUsers)
		a.owner(at, "group", node.Group.Name, a.groups, usrGroups)
	})
	return a.Problems
}

// addGroup reports a fault only if the snippet's own list has the group.
func (a *accounts) addGroup(group types.PasswdGroup, own []types.PasswdGroup) {
	if util.IsFalse(group.ShouldExist) {
		delete(a.groups, group.Name)
		return
	}
	if i := slices.IndexFunc(own, func(g types.PasswdGroup) bool { return g.Name == group.Name }); i >= 0 {
		at := fmt.Sprintf("passwd.groups[%d]", i)
		if a.hasGroup(group.Name) {
			a.Addf(at+".name", "Flatcar has the group %s already, so the first boot would fail; remove it here", group.Name)
		} else if own[i].Gid != nil {
			a.uniqueID(at+".gid", "group", group.Name, group.Gid, a.groups)
		}
	}
	a.groups[group.Name] = *cmp.Or(group.Gid, new(unknownID))
}

func (a *accounts) hasGroup(name string) bool {
	_, inEtc := a.groups[name]
	return inEtc || slices.Contains(usrGroups, name)
}

func (a *accounts) addUser(user types.PasswdUser, own []types.PasswdUser) {
	if util.IsFalse(user.ShouldExist) {
		delete(a.users, user.Name)
		return
	}
	uid, exists := a.users[user.Name]
	getsGroup := !exists && util.NilOrEmpty(user.PrimaryGroup) && !util.IsTrue(user.NoUserGroup)
	if i := slices.IndexFunc(own, func(u types.PasswdUser) bool { return u.Name == user.Name }); i >= 0 {
		at := fmt.Sprintf("passwd.users[%d]", i)
		if slices.Contains(usrUsers, user.Name) {
			a.Warnf(at+".name", "%s is one of Flatcar's accounts under /usr, which usermod cannot change, so the first boot may fail; "+
				"use another name", user.Name)
		} else if getsGroup && a.hasGroup(user.Name) {
			a.Addf(at+".name", "the group %s exists, so useradd would fail the first boot; set primary_group", user.Name)
		}
		if own[i].UID != nil {
			a.uniqueID(at+".uid", "user", user.Name, user.UID, a.users)
		}
		if util.NotEmpty(own[i].PrimaryGroup) && !slices.Contains(usrGroups, *user.PrimaryGroup) {
			a.membership(at+".primaryGroup", user.Name, *user.PrimaryGroup)
		}
		for j, group := range own[i].Groups {
			a.membership(fmt.Sprintf("%s.groups[%d]", at, j), user.Name, string(group))
		}
	}
	if !exists {
		uid = unknownID
	}
	a.users[user.Name] = *cmp.Or(user.UID, &uid)
	if _, taken := a.groups[user.Name]; getsGroup && !taken {
		a.groups[user.Name] = unknownID
	}
}

func (a *accounts) uniqueID(at, kind, name string, id *int, taken map[string]int) {
	for other, otherID := range collect.InOrder(taken) {
		if other != name && otherID == *id {
			a.Addf(at, "%d is the ID of the %s %s, so the first boot would fail; use another", *id, kind, other)
		}
	}
}

func (a *accounts) membership(at, user, group string) {
	_, inEtc := a.groups[group]
	_, notNumber := strconv.Atoi(group)
	switch {
	case inEtc || notNumber == nil:
	case slices.Contains(usrGroups, group):
		a.Addf(at, "%s is not in Flatcar's /etc/group, so the first boot would fail; "+
			"write the file /etc/userdb/%s:%[1]s.membership instead, with a space in it", group, user)
	default:
		a.missing(at, "there is no group %s, so the first boot would fail; add it under passwd.groups", group)
	}
}

func (a *accounts) owner(at, kind string, name *string, inEtc map[string]int, inUsr []string) {
	if util.NilOrEmpty(name) {
		return
	}
	if _, exists := inEtc[*name]; !exists && !slices.Contains(inUsr, *name) {
		a.missing(at+"."+kind+".name", "there is no %s %s when Ignition runs, so the first boot would fail; "+
			"add it under passwd.%[1]ss, or give an id", kind, *name)
	}
}
