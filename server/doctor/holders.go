package doctor

import (
	"fmt"
	"net/netip"
	"os"
	"slices"

	"github.com/prometheus/procfs"
)

// holder is whatever has a socket on a port. It is zero if the process is hidden
// from us, as other users' are from all but root.
type holder struct {
	pid     int
	program string
}

func (h holder) String() string { return fmt.Sprintf("%s (pid %d)", h.program, h.pid) }

// hasOpen reports whether the process has the file at path open.
func (h holder) hasOpen(path string) bool {
	want, err := os.Stat(path)
	if err != nil {
		return false
	}
	dir := fmt.Sprintf("/proc/%d/fd/", h.pid)
	descriptors, _ := os.ReadDir(dir)
	return slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
		got, err := os.Stat(dir + fd.Name())
		return err == nil && os.SameFile(got, want)
	})
}

// holdersOf finds who is in the way of a socket on addr. It does what it can:
// processes come and go, and a host may have no IPv6 tables.
func holdersOf(network string, addr netip.AddrPort) (holders []holder) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	sockets := socketsOn(proc, network, addr)
	if len(sockets) == 0 {
		return nil
	}
	processes, _ := proc.AllProcs()
	for _, process := range processes {
		targets, _ := process.FileDescriptorTargets()
		if slices.ContainsFunc(targets, func(target string) bool { return sockets[target] }) {
			program, _ := process.Comm()
			holders = append(holders, holder{process.PID, program})
		}
	}
	if len(holders) == 0 {
		return []holder{{}}
	}
	return holders
}

// socketsOn returns the sockets that overlap addr, as /proc/PID/fd names them.
func socketsOn(proc procfs.FS, network string, addr netip.AddrPort) map[string]bool {
	const listening = 10 // TCP_LISTEN
	var table procfs.NetIPSocket
	if network == "tcp" {
		v4, _ := proc.NetTCP()  //nolint:staticcheck // Its successor needs a kernel module.
		v6, _ := proc.NetTCP6() //nolint:staticcheck // The same.
		table = procfs.NetIPSocket(append(v4, v6...))
	} else {
		v4, _ := proc.NetUDP()
		v6, _ := proc.NetUDP6()
		table = procfs.NetIPSocket(append(v4, v6...))
	}
	sockets := map[string]bool{}
	for _, socket := range table {
		local, _ := netip.AddrFromSlice(socket.LocalAddr)
		overlaps := local.Unmap() == addr.Addr() || local.IsUnspecified() || addr.Addr().IsUnspecified()
		if overlaps && socket.LocalPort == uint64(addr.Port()) && (network == "udp" || socket.St == listening) {
			sockets[fmt.Sprintf("socket:[%d]", socket.Inode)] = true
		}
	}
	return sockets
}
