package host

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

// ServiceUser is the account that deploy/package creates, or nil on a host without the service.
func ServiceUser() *user.User {
	service, _ := user.Lookup("pilotlight")
	return service
}

// CheckNotOwnedByService keeps root from leaving files in dir that the service could never read.
func CheckNotOwnedByService(dir string) error {
	uid, _, foreign := nonRootOwner(dir)
	if service := ServiceUser(); foreign && service != nil && service.Uid == strconv.Itoa(uid) {
		return fmt.Errorf("%s belongs to the service; put the flags in /etc/default/pilotlight "+
			"and run `systemctl restart pilotlight`, or choose another --data-dir", dir)
	}
	return nil
}

// ActAsOwnerOf gives up root for whoever owns dir, so that the daemon's user can
// read what is written there. systemd fixes the owner of a directory that is root's, or new.
func ActAsOwnerOf(dir string) error {
	uid, gid, foreign := nonRootOwner(dir)
	if !foreign {
		return nil
	}
	if err := cmp.Or(syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid)); err != nil {
		return fmt.Errorf("act as the owner of %s: %w", dir, err)
	}
	return nil
}

// nonRootOwner returns dir's owner, if this process is root's and dir is not.
func nonRootOwner(dir string) (uid, gid int, ok bool) {
	var stat syscall.Stat_t
	if os.Geteuid() != 0 || syscall.Stat(dir, &stat) != nil {
		return 0, 0, false
	}
	return int(stat.Uid), int(stat.Gid), stat.Uid != 0
}

// PublicKeys returns the SSH public keys of the user who ran the command, also through sudo.
// It reads only the files that ssh-keygen writes by default.
func PublicKeys() (keys []string) {
	home := os.Getenv("HOME")
	if account, err := user.Lookup(os.Getenv("SUDO_USER")); err == nil {
		home = account.HomeDir
	}
	if home == "" {
		return nil
	}
	files := os.DirFS(home)
	names, _ := fs.Glob(files, ".ssh/id_*.pub")
	for _, name := range names {
		text, _ := fs.ReadFile(files, name)
		key, comment, _, _, err := ssh.ParseAuthorizedKey(fileutil.Text(text))
		if _, isCertificate := key.(*ssh.Certificate); err == nil && !isCertificate {
			keys = append(keys, strings.TrimSpace(strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))+" "+term.Printable(comment)))
		}
	}
	return keys
}
