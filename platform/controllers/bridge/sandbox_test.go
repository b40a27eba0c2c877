package bridge

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// inSandbox runs the calling test again in a process with a network namespace
// of its own, and returns true only there. A thread would not do, since the
// code under test starts goroutines.
func inSandbox(t *testing.T) bool {
	t.Helper()
	const outside = "PILOTLIGHT_TEST_OUTER_NETNS"
	current, err := os.Readlink("/proc/self/ns/net")
	must(t, err)
	if outer := os.Getenv(outside); outer != "" {
		if outer == current {
			t.Fatal("still in the outer network namespace")
		}
		if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}); err != nil {
			t.Skipf("no right to configure a network namespace: %v", err)
		}
		return true
	}

	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.timeout=4m", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), outside+"="+current)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	out, err := cmd.CombinedOutput()
	_, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case ran:
		t.Fatalf("in the sandbox: %v\n%s", err, out)
	case err != nil:
		t.Skipf("needs root or unprivileged user namespaces: %v", err)
	case !strings.Contains(string(out), "--- PASS: "+t.Name()+" "):
		t.Skipf("in the sandbox:\n%s", out)
	}
	return false
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// neighbour is another network namespace, at the far end of a cable.
type neighbour struct{ ns netns.NsHandle }

// connect adds a link with the address near, and a neighbour that has the
// addresses far and routes everything through that link.
func connect(t *testing.T, link string, mtu int, near string, far ...string) neighbour {
	t.Helper()
	var n neighbour
	must(t, onSpareThread(func() (err error) {
		n.ns, err = netns.New()
		return err
	}))
	t.Cleanup(func() { must(t, n.ns.Close()) })

	cable := netlink.NewVeth(netlink.LinkAttrs{Name: link, MTU: mtu, TxQLen: -1})
	cable.PeerName, cable.PeerNamespace = "eth0", netlink.NsFd(n.ns)
	must(t, netlink.LinkAdd(cable))
	must(t, bringUp(link, near))
	gateway, _, err := net.ParseCIDR(near)
	must(t, err)
	must(t, n.do(func() error {
		return errors.Join(bringUp("eth0", far...), netlink.RouteAdd(&netlink.Route{Gw: gateway}))
	}))
	return n
}

func bringUp(name string, addresses ...string) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	for _, text := range addresses {
		address, err := netlink.ParseAddr(text)
		if err != nil {
			return err
		}
		if err := netlink.AddrAdd(link, address); err != nil {
			return err
		}
	}
	return netlink.LinkSetUp(link)
}

// do calls f inside the neighbour. Sockets that f opens stay there.
func (n neighbour) do(f func() error) error {
	return onSpareThread(func() error {
		if err := netns.Set(n.ns); err != nil {
			return err
		}
		return f()
	})
}

// onSpareThread calls f on a thread that nothing uses afterwards.
func onSpareThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- f()
	}()
	return <-result
}

// sourceSeen connects from one neighbour to an address of another, and returns
// the address that the connection appears to come from.
func sourceSeen(t *testing.T, from, to neighbour, address string) string {
	t.Helper()
	var listener net.Listener
	must(t, to.do(func() (err error) {
		listener, err = new(net.ListenConfig).Listen(t.Context(), "tcp", address+":0")
		return err
	}))
	must(t, from.do(func() error {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			return err
		}
		return conn.Close()
	}))
	conn, err := listener.Accept()
	must(t, err)
	source, _, err := net.SplitHostPort(conn.RemoteAddr().String())
	must(t, errors.Join(err, conn.Close(), listener.Close()))
	return source
}
