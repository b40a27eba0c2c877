package bmc

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/bougou/go-ipmi"

	"github.com/pilotlight/pilotlight/boot/bmc/bmctest"
	"github.com/pilotlight/pilotlight/inventory"
)

// simulator is OpenIPMI's BMC, and the login to it.
type simulator struct {
	Target
	*bmctest.Simulator
}

func listenUDP(t *testing.T) *net.UDPConn {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	return socket
}

func ipmiAt(address string) Target {
	b := inventory.BMC{Address: "ipmi://" + address, Username: username}
	return Target{BMC: b, Password: password, Timeout: time.Minute, Interval: time.Millisecond}
}

func simulate(t *testing.T, commands ...string) *simulator {
	s := bmctest.Start(t, commands...)
	return &simulator{ipmiAt(s.Address), s}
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
		s.WantSet(step.set)
	}
}

func TestIPMIThatIgnoresRequests(t *testing.T) {
	s := simulate(t)
	s.Put("ignores-boot", "")
	_, err := s.Switch(t.Context(), netboot)
	wantError(t, err, "accepted a one-time network boot but ignored it")
	s.WantSet("boot=pxe")

	s.Put("ignores-power", "")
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
	_, err := ipmiAt(listenUDP(t).LocalAddr().String()).State(t.Context())
	wantError(t, err, "does not answer; check the address")
}

func TestADamagedDatagramIsDropped(t *testing.T) {
	s, relay := simulate(t), listenUDP(t)
	onward, err := net.Dial("udp", s.Address)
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
	if state, err := ipmiAt(relay.LocalAddr().String()).State(t.Context()); err != nil || state != inventory.PoweredOn {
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
