package bmc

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

	"github.com/bougou/go-ipmi"

	"github.com/pilotlight/pilotlight/inventory"
)

// chassis is the machine behind the simulator. It keeps each value in a file, and logs what is set.
const chassis = `cd "$(dirname "$0")"
case $1 in
get) echo "$2:$(cat "$2")" ;;
set) printf '%s=%s ' "$2" "$3" >>log; [ -e "ignores-$2" ] || echo "$3" >"$2" ;;
esac
`

const lanSettings = `name "test"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 %d
  priv_limit admin
  allowed_auths_operator md5
  allowed_auths_admin md5
  guid 0123456789abcdef0123456789abcdef
endlan
chassis_control "sh %s/chassis"
user 2 true %q %q operator 10 md5
`

// simulator is OpenIPMI's BMC, on loopback.
type simulator struct {
	Target
	t   *testing.T
	dir string
}

func listenUDP(t *testing.T) *net.UDPConn {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	return socket
}

func ipmiAt(address net.Addr) Target {
	b := inventory.BMC{Address: "ipmi://" + address.String(), Username: username}
	return Target{BMC: b, Password: password, Timeout: time.Minute, Interval: time.Millisecond}
}

func simulate(t *testing.T) *simulator {
	if _, err := exec.LookPath("ipmi_sim"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs ipmi_sim, which `make test` fetches")
	}
	t.Parallel()
	free := listenUDP(t)
	s := &simulator{ipmiAt(free.LocalAddr()), t, t.TempDir()}
	s.put("chassis", chassis)
	s.put("power", "1")
	s.put("boot", "default")
	s.put("log", "")
	s.put("lan.conf", fmt.Sprintf(lanSettings, free.LocalAddr().(*net.UDPAddr).Port, s.dir, username, password))
	s.put("commands", "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nmc_enable 0x20\n")
	must(t, free.Close())

	program := exec.CommandContext(t.Context(), "ipmi_sim", "-c", "lan.conf", "-f", "commands", "-s", ".", "-n")
	program.Dir, program.SysProcAttr = s.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, program.Start())
	t.Cleanup(func() { _ = program.Wait() })
	deadline := time.Now().Add(30 * time.Second)
	for _, err := s.State(t.Context()); err != nil; _, err = s.State(t.Context()) {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
	return s
}

func (s *simulator) put(name, text string) {
	must(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// wantSet checks what has been set since it last did. A datagram that was sent again counts once.
func (s *simulator) wantSet(want string) {
	s.t.Helper()
	log, err := os.ReadFile(filepath.Join(s.dir, "log"))
	if got := strings.Join(slices.Compact(strings.Fields(string(log))), " "); err != nil || got != want {
		s.t.Errorf("got %q and %v, want %q", got, err, want)
	}
	s.put("log", "")
}

func TestIPMI(t *testing.T) {
	s := simulate(t)
	for _, step := range []struct {
		request      inventory.PowerRequest
		state        inventory.PowerState
		set, message string
	}{
		{on, inventory.PoweredOn, "", "was already on"},
		{off, inventory.PoweredOff, "power=0", "powered off"},
		{on, inventory.PoweredOn, "power=1", "powered on"},
		{inventory.PowerRequest{Action: inventory.PowerCycle}, inventory.PoweredOn, "power=0 power=1", "powered off and on"},
		{netboot, inventory.PoweredOn, "boot=pxe power=0 boot=pxe power=1", "but not that the request is in force"},
	} {
		status, err := s.Switch(t.Context(), step.request)
		must(t, err)
		if state, err := s.State(t.Context()); err != nil || state != step.state || !strings.HasSuffix(status.Message, step.message) {
			t.Errorf("%+v: got %+v, and then %s and %v", step, status, state, err)
		}
		s.wantSet(step.set)
	}
}

func TestIPMIThatIgnoresRequests(t *testing.T) {
	s := simulate(t)
	s.put("ignores-boot", "")
	_, err := s.Switch(t.Context(), netboot)
	wantError(t, err, "accepted a one-time network boot but ignored it")
	s.wantSet("boot=pxe")

	s.put("ignores-power", "")
	s.Timeout = 20 * time.Millisecond
	_, err = s.Switch(t.Context(), off)
	wantError(t, err, "the power is still on")
}

func TestIPMISessionsAreGivenBack(t *testing.T) {
	s := simulate(t)
	const simulatorSessions = 63
	for range simulatorSessions + 2 {
		_, err := s.State(t.Context())
		must(t, err)
	}
}

func TestIPMILogins(t *testing.T) {
	s := simulate(t)
	wrongUser, wrongPassword := s.Target, s.Target
	wrongUser.BMC.Username, wrongPassword.Password = "stranger", "wrong"
	for _, target := range []Target{wrongUser, wrongPassword} {
		if _, err := target.State(t.Context()); err == nil ||
			err.Error() != "it refuses the user name or the password, or the user is not an operator" {
			t.Errorf("got %v", err)
		}
	}
}

func TestIPMIThatIsSilent(t *testing.T) {
	t.Parallel()
	_, err := ipmiAt(listenUDP(t).LocalAddr()).State(t.Context())
	wantError(t, err, "does not answer; check the address")
}

func TestADamagedDatagramIsDropped(t *testing.T) {
	s, relay := simulate(t), listenUDP(t)
	onward, err := net.Dial("udp", strings.TrimPrefix(s.BMC.Address, "ipmi://"))
	must(t, err)
	defer onward.Close()
	// An encrypted payload of one byte, which is less than the cipher's block.
	damaged := []byte{6, 0, 0xff, 7, 6, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0}
	go func() {
		datagram := make([]byte, 1500)
		for {
			n, client, err := relay.ReadFrom(datagram)
			if err != nil {
				return
			}
			if encrypted := datagram[5]&0x80 != 0; encrypted {
				_, _ = relay.WriteTo(damaged, client)
			}
			_, _ = onward.Write(datagram[:n])
			n, _ = onward.Read(datagram)
			_, _ = relay.WriteTo(datagram[:n], client)
		}
	}()
	if state, err := ipmiAt(relay.LocalAddr()).State(t.Context()); err != nil || state != inventory.PoweredOn {
		t.Errorf("got %s and %v", state, err)
	}
}

// The simulator reports none of these flags.
func TestBootFlagsAsTheyReadBack(t *testing.T) {
	for _, c := range []struct {
		flags    byte
		firmware Firmware
		sure     bool
	}{{0xa0, UEFI, true}, {0x80, Legacy, true}, {0x80, Unknown, true}, {0x80, UEFI, false}, {0xa0, Legacy, false}, {0xe0, UEFI, false}} {
		var got ipmi.BootOptionParam_BootFlags
		must(t, got.Unpack([]byte{c.flags, 0x04, 0, 0, 0}))
		if sure, err := judgeBootFlags(got, c.firmware); sure != c.sure || (err == nil) != c.sure {
			t.Errorf("%+v: got %v and %v", c, sure, err)
		}
	}
}
