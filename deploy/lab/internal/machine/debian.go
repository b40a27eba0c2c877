package machine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
)

// setUpDebian does an installer's work. $1 is the address, $2 an SSH key for core.
// It masks what would reach past the namespaces, or has nothing to work on.
const setUpDebian = `
useradd --create-home --password '*' core
install -d -o core ~core/.ssh
echo "$2" >~core/.ssh/authorized_keys
printf 'Defaults !fqdn\ncore ALL=(ALL) NOPASSWD: ALL\n' >/etc/sudoers.d/core
echo 'UsePAM no' >/etc/ssh/sshd_config.d/lab.conf
printf '[Match]\nName=eth0\n[Network]\nAddress=%s\n' "$1" >/etc/systemd/network/lan.network
printf '%032d\n' 1 >/etc/machine-id
ln -sf /run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
cp --archive /unpacked/usr/lib/ipxe /usr/lib/
systemctl --root=/ enable systemd-networkd.service
systemctl --root=/ mask containerd.service getty.target fstrim.timer e2scrub_all.timer e2scrub_reap.service \
	systemd-binfmt.service systemd-pstore.service proc-sys-fs-binfmt_misc.automount dev-hugepages.mount \
	sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount sys-fs-fuse-connections.mount
`

// InstallDebian makes a namespace machine boot a private copy of a Debian root, which
// has dpkg and iPXE's files, in place of the network and its disk.
func (m *Machine) InstallDebian(ctx context.Context, debian string, address netip.Prefix, sshKey string) error {
	// Not every file system can be an overlay's upper half, but memory can.
	t := &tree{root: filepath.Join(m.dir, "debian")}
	t.tmpfs("/")
	t.mkdir("upper")
	t.mkdir("work")
	t.mount("debian", "root", "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", debian, t.path("upper"), t.path("work")))
	m.debian = t.path("root")
	if t.err != nil {
		return t.err
	}
	return command.Run(ctx, "chroot", m.debian, "/bin/sh", "-ec", setUpDebian, "sh", address.String(), sshKey)
}

// startDebian is the firmware's last act, in place of the stand-in's boot script.
func startDebian() error {
	args := []string{"/usr/lib/systemd/systemd"}
	if _, err := os.Stat("/sys/fs/cgroup/systemd"); !errors.Is(err, os.ErrNotExist) {
		args = append(args, "systemd.unified_cgroup_hierarchy=0", "SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1")
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""); err != nil {
		return err
	}
	return unix.Exec(args[0], args, []string{container})
}
