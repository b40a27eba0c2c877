// Package peer provides small hosts that run other people's clients and
// servers. Each has its own network, name and files, and cannot set the clock.
package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/vishvananda/netlink"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

// Packages are the Debian packages in a host's root.
var Packages = []string{"bind9-dnsutils", "busybox-static", "chrony", "dnsmasq-base", "isc-dhcp-client", "isc-dhcp-relay", "nftables",
	"tftp-hpa"}

// A Host has one NIC, eth0, and lasts as long as the sandbox.
type Host struct {
	Name string
	MAC  net.HardwareAddr

	dir string
	pid int // of the process that holds its namespaces
}

// New builds a host in dir, on a private copy of root. It is plugged into the
// LAN or, if there is a router, into that host's network "far".
func New(ctx context.Context, dir, root string, mac net.HardwareAddr, router *Host) (*Host, error) {
	h := &Host{Name: filepath.Base(dir), MAC: mac, dir: dir}
	if err := h.mountRoot(root); err != nil {
		return nil, fmt.Errorf("root of %s: %w", h.Name, err)
	}
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS}
	if err := holder.Start(); err != nil {
		return nil, err
	}
	h.pid = holder.Process.Pid

	attrs := netlink.NewLinkAttrs()
	attrs.Name = h.Name
	cable := netlink.NewVeth(attrs)
	cable.PeerName, cable.PeerHardwareAddr, cable.PeerNamespace = "eth0", mac, netlink.NsPid(h.pid)
	if err := sandbox.Plug(cable); err != nil {
		return nil, fmt.Errorf("connect %s: %w", h.Name, err)
	}
	if router != nil {
		if err := netlink.LinkSetNsPid(cable, router.pid); err != nil {
			return nil, fmt.Errorf("connect %s: %w", h.Name, err)
		}
		if _, err := router.Run(ctx, "ip", "link", "set", h.Name, "master", farBridge, "up"); err != nil {
			return nil, err
		}
	}
	return h, h.script(ctx, "ip link set lo up; ip link set eth0 up")
}

func (h *Host) mountRoot(root string) error {
	// Not every file system can be an overlay's upper half, but memory can.
	if err := errors.Join(os.Mkdir(h.dir, 0o755), syscall.Mount("peer", h.dir, "tmpfs", 0, "")); err != nil {
		return err
	}
	for _, name := range []string{"root", "work", "upper/run", "upper/proc"} {
		if err := os.MkdirAll(filepath.Join(h.dir, name), 0o755); err != nil {
			return err
		}
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", root, h.dir)
	if err := syscall.Mount("peer", h.Path("/"), "overlay", 0, options); err != nil {
		return err
	}
	// No package was configured, so nothing has made these.
	return errors.Join(
		os.Symlink("usr/lib", h.Path("lib")),
		os.Symlink("usr/lib64", h.Path("lib64")),
		h.WriteFile("etc/passwd", "root:x:0:0::/:\nnobody:x:65534:65534::/:\n"),
		h.WriteFile("etc/group", "root:x:0:\n"),
		h.WriteFile("etc/resolv.conf", ""),
		syscall.Mount("/dev/null", h.Path("dev/null"), "", syscall.MS_BIND, ""),
		syscall.Mount("/dev/urandom", h.Path("dev/urandom"), "", syscall.MS_BIND, ""),
		syscall.Mount("proc", h.Path("proc"), "proc", 0, ""),
	)
}

// Path returns where the lab finds one of the host's files.
func (h *Host) Path(name string) string { return filepath.Join(h.dir, "root", name) }

// WriteFile writes one of the host's files, which may be a script.
func (h *Host) WriteFile(name, text string) error {
	return os.WriteFile(h.Path(name), []byte(text), 0o755)
}

// AddAddress gives eth0 an address.
func (h *Host) AddAddress(ctx context.Context, address netip.Prefix) error {
	_, err := h.Run(ctx, "ip", "address", "add", address.String(), "dev", "eth0")
	return err
}

// ListenUDP opens a socket of the lab's own on the host.
func (h *Host) ListenUDP(port int) (conn *net.UDPConn, err error) {
	network, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", h.pid))
	if err != nil {
		return nil, err
	}
	defer network.Close()
	err = sandbox.Inside(network, func() (err error) {
		conn, err = net.ListenUDP("udp4", &net.UDPAddr{Port: port})
		return err
	})
	return conn, err
}

// Run runs a program to its end, and returns all that it printed.
func (h *Host) Run(ctx context.Context, program ...string) (string, error) {
	output, err := h.command(ctx, program).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s on %s: %w: %s", program[0], h.Name, err, command.Tail(string(output), 25))
	}
	return string(output), nil
}

func (h *Host) script(ctx context.Context, text string) error {
	_, err := h.Run(ctx, "busybox", "sh", "-ec", text)
	return err
}

// command makes no process but the program's, so signals reach it.
func (h *Host) command(ctx context.Context, program []string) *exec.Cmd {
	return command.New(ctx, "nsenter", slices.Concat(
		[]string{"--target", strconv.Itoa(h.pid), "--net", "--uts"},
		[]string{"setpriv", "--bounding-set=-sys_time", "--inh-caps=-sys_time"},
		[]string{"chroot", h.Path("/"), "/usr/bin/busybox", "env", "PATH=/usr/sbin:/usr/bin"},
		program)...)
}
