package main

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// serviceUser is the one in deploy/package.
const serviceUser = "pilotlight"

// leaveToService keeps root from leaving files in dir that the service could never read.
func leaveToService(dir string) error {
	var stat syscall.Stat_t
	if os.Geteuid() != 0 || syscall.Stat(dir, &stat) != nil {
		return nil
	}
	if service, err := user.Lookup(serviceUser); err == nil && service.Uid == strconv.Itoa(int(stat.Uid)) {
		return fmt.Errorf("%s belongs to the service; put the flags in /etc/default/pilotlight and run `systemctl restart pilotlight`, or choose another --data-dir", dir)
	}
	return nil
}

// actAsOwnerOf gives up root for whoever owns dir, so that the daemon's user can
// read what is written there. systemd sees to a directory that is root's, or new.
func actAsOwnerOf(dir string) error {
	var stat syscall.Stat_t
	if os.Geteuid() != 0 || syscall.Stat(dir, &stat) != nil || stat.Uid == 0 {
		return nil
	}
	if err := cmp.Or(syscall.Setgroups(nil), syscall.Setgid(int(stat.Gid)), syscall.Setuid(int(stat.Uid))); err != nil {
		return fmt.Errorf("act as the owner of %s: %w", dir, err)
	}
	return nil
}
