package main

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// serviceUser is the one in deploy/package, or nil on a host without the service.
func serviceUser() *user.User {
	service, _ := user.Lookup("pilotlight")
	return service
}

// leaveToService keeps root from leaving files in dir that the service could never read.
func leaveToService(dir string) error {
	uid, _, foreign := ownerBesideRoot(dir)
	if service := serviceUser(); foreign && service != nil && service.Uid == strconv.Itoa(uid) {
		return fmt.Errorf("%s belongs to the service; put the flags in /etc/default/pilotlight and run `systemctl restart pilotlight`, or choose another --data-dir", dir)
	}
	return nil
}

// actAsOwnerOf gives up root for whoever owns dir, so that the daemon's user can
// read what is written there. systemd sees to a directory that is root's, or new.
func actAsOwnerOf(dir string) error {
	uid, gid, foreign := ownerBesideRoot(dir)
	if !foreign {
		return nil
	}
	if err := cmp.Or(syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid)); err != nil {
		return fmt.Errorf("act as the owner of %s: %w", dir, err)
	}
	return nil
}

// ownerBesideRoot returns dir's owner, if this process is root's and dir is not.
func ownerBesideRoot(dir string) (uid, gid int, ok bool) {
	var stat syscall.Stat_t
	if os.Geteuid() != 0 || syscall.Stat(dir, &stat) != nil {
		return 0, 0, false
	}
	return int(stat.Uid), int(stat.Gid), stat.Uid != 0
}
