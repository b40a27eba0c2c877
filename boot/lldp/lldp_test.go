package lldp

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mdlayher/packet"

	"github.com/pilotlight/pilotlight/inventory"
)

func tlv(kind byte, value string) []byte {
	return append([]byte{kind<<1 | byte(len(value)>>8), byte(len(value))}, value...)
}

func pdu(port, description, name string) []byte {
	return slices.Concat(tlv(tlvChassisID, "\x04\x02\x00\x00\x00\x00\x01"), tlv(tlvPortID, port), tlv(tlvTTL, "\x0e\x10"),
		tlv(127, strings.Repeat("x", 300)), tlv(tlvPortDescription, description), tlv(tlvSystemName, name), tlv(tlvEnd, ""))
}

var announcements = []struct {
	pdu  []byte
	want inventory.SwitchPort
}{
	{pdu("\x05Ethernet12", "Ethernet1", "leaf1.example.com\x00"), "leaf1.example.com Ethernet12"},
	{pdu("\x07523", "ge-0/0/1.0", "leaf 1"), "leaf-1 ge-0/0/1.0"},
	{pdu("\x0712", "server7", ""), "02:00:00:00:00:01 12"},
	{pdu("\x03\x02\x00\x00\x00\x00\x09", "to the rack", "leaf1"), "leaf1 02:00:00:00:00:09"},
	{pdu("\x05Ethernet12", "", "\x1b[2J"), "02:00:00:00:00:01 Ethernet12"},
	{pdu("\x05"+strings.Repeat("p", 200), "", "leaf1"), ""},
	{pdu("\x05Ethernet12", "", "leaf1")[:40], ""},
	{tlv(tlvSystemName, "leaf1"), ""},
}

func TestParse(t *testing.T) {
	for _, a := range announcements {
		if got, ttl := parse(a.pdu); got != a.want || got != "" && ttl != time.Hour {
			t.Errorf("got %q for %s, want %q", got, ttl, a.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, a := range announcements {
		f.Add(a.pdu)
	}
	f.Fuzz(func(t *testing.T, pdu []byte) {
		port, _ := parse(pdu)
		if len(port) > 2*maxNameBytes+1 || strings.ContainsFunc(string(port), func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("got %q", port)
		}
	})
}

// cabled runs the test again in a network namespace, where it returns true. There nic0, which is down, leads to swp12.
func cabled(t *testing.T) bool {
	const inside = "LLDP_TEST_INSIDE"
	if os.Getenv(inside) != "" {
		return true
	}
	const cable = "ip link add nic0 type veth peer name swp12 && ip link set swp12 up"
	flags := map[bool]string{true: "-n", false: "-rn"}[os.Getuid() == 0]
	if err := exec.Command("unshare", flags, "sh", "-c", cable).Run(); err != nil {
		t.Skipf("needs a network namespace: %v", err)
	}
	cmd := exec.Command("unshare", flags, "sh", "-c", cable+` && exec "$@"`, "sh", os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), inside+"=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

func await(t *testing.T, l *Listener, want inventory.SwitchPort, send func()) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		got, err := l.Port(t.Context(), "nic0")
		if err == nil && got == want {
			return
		} else if err != nil || time.Now().After(deadline) {
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}
		send()
	}
}

func TestAFloodIsBoundedAndNamesNoPort(t *testing.T) {
	if !cabled(t) {
		return
	}
	link, err := net.InterfaceByName("swp12")
	if err != nil {
		t.Fatal(err)
	}
	conn, err := packet.Listen(link, packet.Raw, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	frameOf := func(port int) []byte {
		return slices.Concat(nearestBridge[:6], link.HardwareAddr, []byte{0x88, 0xcc}, pdu(fmt.Sprint("\x05Ethernet", port), "", "leaf1"))
	}
	var l Listener
	// A frame is lost until the link is up.
	await(t, &l, "leaf1 Ethernet1", func() { _, _ = conn.WriteTo(frameOf(1), &packet.Addr{HardwareAddr: nearestBridge[:6]}) })
	for port := range 1000 {
		l.note(&net.Interface{Name: "nic0"}, frameOf(port), nil)
	}
	await(t, &l, "", func() {})
	l.mu.Lock()
	defer l.mu.Unlock()
	if kept := len(l.expiries["nic0"]); kept != maxNeighbours {
		t.Errorf("kept %d neighbours", kept)
	}
}

func TestLldpdIsHeard(t *testing.T) {
	if _, err := exec.LookPath("lldpd"); err != nil || os.Getuid() != 0 {
		t.Skip("needs lldpd, and root")
	}
	if !cabled(t) {
		return
	}
	// lldpd configures itself as a user of its own, which must reach these files, and may be shut out of TMPDIR.
	dir, err := os.MkdirTemp("/tmp", "lldpd")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	config := filepath.Join(dir, "lldpd.conf")
	if err := os.WriteFile(config, []byte("configure system hostname leaf1.example.com\nconfigure lldp tx-interval 1\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	lldpd := exec.Command("lldpd", "-d", "-I", "swp12", "-u", filepath.Join(dir, "socket"), "-O", config)
	lldpd.SysProcAttr, lldpd.Stderr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}, os.Stderr
	if err := lldpd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = lldpd.Process.Kill(), lldpd.Wait() }()
	await(t, new(Listener), "leaf1.example.com swp12", func() {})
}
