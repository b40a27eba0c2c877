package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// enterRoot gives the firmware the root that a kernel and its initramfs would
// have made, and lets go of the host's.
func (b board) enterRoot(s system) error {
	t := &tree{root: filepath.Join(b.Dir, "root")}
	if b.Debian != "" {
		t.bind(b.Debian, "/")
	} else {
		t.tmpfs("/")
		t.mount(s.usr.Name(), "/usr", "squashfs", unix.MS_RDONLY, "")
		for _, dir := range []string{"bin", "sbin", "lib", "lib64"} {
			t.symlink("usr/"+dir, dir)
		}
	}
	t.tmpfs("/run")
	t.proc(s.cmdline)
	t.dev(b.Console)
	t.sys()
	t.disk(b.DiskLoop, b.DiskSerial)
	if len(b.Cgroup) > 1 {
		t.tmpfs("/sys/fs/cgroup")
	}
	for _, m := range b.Cgroup {
		if m.Controllers == "" {
			t.mount("cgroup", m.Mount, "cgroup2", 0, "")
		} else {
			t.mount("cgroup", m.Mount, "cgroup", 0, m.Controllers)
		}
	}

	// kubeadm checks the kernel's configuration, which Debian keeps in /boot.
	config := "/boot/config-" + t.read("/proc/sys/kernel/osrelease")
	if _, err := os.Stat(config); err == nil {
		t.write("/run/standin"+config, t.read(config))
	}

	t.do(func() error { return unix.Chdir(t.root) })
	t.do(func() error { return unix.PivotRoot(".", ".") })
	t.do(func() error { return unix.Unmount(".", unix.MNT_DETACH) })
	t.do(func() error { return unix.Chdir("/") })
	return t.err
}

// kubeletSysctls are host-wide, and the kubelet writes each unless it has this value.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// proc mounts a /proc in which only the network's settings can be changed.
func (t *tree) proc(cmdline string) {
	t.mount("proc", "/proc", "proc", 0, "")
	t.bind(t.path("/proc/sys"), "/proc/sys")
	t.bind(t.path("/proc/sys/net"), "/proc/sys/net")
	t.readOnly("/proc/sys")
	for name, value := range kubeletSysctls {
		t.cover("/proc/sys/"+name, value)
	}
	t.cover("/proc/sys/kernel/random/boot_id", t.read("/proc/sys/kernel/random/uuid"))
	t.cover("/proc/cmdline", cmdline)
	t.cover("/proc/swaps", "Filename Type Size Used Priority")
	t.cover("/proc/partitions", "")
	t.cover("/proc/sysrq-trigger", "")
}

func (t *tree) dev(console string) {
	t.tmpfs("/dev")
	null := unix.Mkdev(1, 3)
	for name, number := range map[string]uint64{
		"null": null, "console": null, "kmsg": null,
		"zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7), "tty": unix.Mkdev(5, 0),
		"random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9),
	} {
		t.node("/dev/"+name, unix.S_IFCHR|0o666, number)
	}
	t.mount("devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=666,gid=5,mode=620")
	t.symlink("pts/ptmx", "/dev/ptmx")
	t.write("/dev/ttyS0", "")
	t.bind(console, "/dev/ttyS0")
}

// sys mounts a read-only /sys without the host's disks and firmware.
func (t *tree) sys() {
	t.mount("sysfs", "/sys", "sysfs", 0, "")
	t.readOnly("/sys")
	hidden := map[string]bool{
		"/sys/block": true, "/sys/class/block": true, "/sys/dev/block": true,
		"/sys/devices/virtual/block": true, "/sys/firmware": true,
	}
	disks, _ := filepath.Glob("/sys/block/*") // the pattern is well-formed
	for _, link := range disks {
		if disk, err := filepath.EvalSymlinks(link); err == nil {
			hidden[filepath.Dir(disk)] = true
		}
	}
	for dir := range hidden {
		t.tmpfs(dir)
	}
}

// disk dresses a loop device up as a disk with a serial number. The stand-in's
// rescan script does the same for its partitions.
func (t *tree) disk(loop, serial string) {
	const entry = "devices/virtual/block/" + diskName
	actual := "/sys/devices/virtual/block/" + loop
	t.mkdir("/run/standin/block/" + diskName)
	t.bind(actual, "/run/standin/block/"+diskName)
	t.readOnly("/run/standin/block/" + diskName)

	for _, name := range []string{"dev", "size", "ro", "removable", "queue/scheduler", "queue/logical_block_size"} {
		t.write(filepath.Join("/sys", entry, name), t.read(filepath.Join(actual, name)))
	}
	t.write("/sys/"+entry+"/device/serial", serial)
	t.mkdir("/sys/" + entry + "/holders")
	t.mkdir("/sys/" + entry + "/slaves")

	number := t.read(actual + "/dev")
	t.symlink("../"+entry, "/sys/block/"+diskName)
	t.symlink("../../"+entry, "/sys/class/block/"+diskName)
	t.symlink("../../"+entry, "/sys/dev/block/"+number)

	var major, minor uint32
	t.do(func() error { _, err := fmt.Sscanf(number, "%d:%d", &major, &minor); return err })
	t.node("/dev/"+diskName, unix.S_IFBLK|0o660, unix.Mkdev(major, minor))
}

// cover lays a file with the given text over one of the kernel's, if it exists.
func (t *tree) cover(path, text string) {
	if _, err := os.Stat(t.path(path)); err != nil {
		return
	}
	cover := "/run/standin/covers/" + strings.ReplaceAll(path[1:], "/", ".")
	t.write(cover, text)
	t.bind(t.path(cover), path)
}
