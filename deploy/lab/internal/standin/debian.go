package standin

import (
	"context"
	_ "embed"
	"path/filepath"
	"strings"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/cache"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
)

// suite has the systemd and the kernel series of the Flatcar release that the
// stand-in plays, and an iPXE that can boot a disk under UEFI.
const suite = "trixie"

var packages = []string{
	"systemd", "systemd-sysv", "systemd-resolved", "udev", "dbus", "kmod", "passwd", "sudo", "openssh-server",
	"containerd", "runc", "iptables", "nftables", "iproute2", "procps", "curl", "busybox-static",
	"fdisk", "e2fsprogs", "btrfs-progs", "dosfstools", "mtools", "squashfs-tools", "cpio", "lbzip2", "efibootmgr", "kexec-tools",
}

//go:embed build/unpack
var unpackScript string

// Debian is a directory with the raw material of the stand-in.
type Debian string

// Bootstrap fetches the raw material from mmdebstrap's default mirror.
func Bootstrap(ctx context.Context) (Debian, error) {
	dir, err := cache.Get("debian", []any{suite, packages, unpackScript}, func(dir string) error {
		// In a mount namespace of its own, an interrupted run leaves no /dev or
		// /proc mounted inside a directory that the cache will delete.
		return command.Run(ctx, "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
			"mmdebstrap", "--mode=root", "--variant=essential", "--include="+strings.Join(packages, ","),
			`--aptopt=APT::Sandbox::User "root"`,
			"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/man/*",
			"--dpkgopt=path-exclude=/usr/share/locale/*", "--dpkgopt=force-unsafe-io",
			"--customize-hook="+unpackScript,
			suite, Debian(dir).Root())
	})
	return Debian(dir), err
}

// Root is a Debian system. It also holds the programs that build the images.
func (d Debian) Root() string { return filepath.Join(string(d), "root") }

// IPXE is a flat directory of iPXE loaders, as --ipxe-dir expects.
func (d Debian) IPXE() string { return filepath.Join(d.Root(), "unpacked", "loaders") }
