package converge

import (
	"errors"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// IgnitionKeys is the fragment, below a user's home, that has the keys from the config. sshd reads only
// the file that update-ssh-keys makes of all fragments.
const IgnitionKeys = ".ssh/authorized_keys.d/ignition"

// WriteKeys leaves the user owning the fragment and its directories. The temporary file
// is at the top of home, since every file in the fragments' directory counts.
func WriteKeys(home *os.Root, name string, keys []string) error {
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
	if len(keys) > 0 {
		_, err = file.WriteString(strings.Join(keys, "\n") + "\n")
	}
	err = errors.Join(err, file.Chown(uid, gid), home.MkdirAll(dir, 0o700), home.Lchown(".ssh", uid, gid), home.Lchown(dir, uid, gid))
	if err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
