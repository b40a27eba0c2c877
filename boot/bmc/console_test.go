package bmc

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bougou/go-ipmi"
)

// attached is a console that is being relayed.
type attached struct {
	input  chan []byte
	output *io.PipeReader
	ended  chan error
}

func attach(t *testing.T, target Target, takeOver bool) attached {
	console, err := target.OpenConsole(t.Context(), takeOver)
	must(t, err)
	output, screen := io.Pipe()
	t.Cleanup(func() { output.Close() })
	a := attached{make(chan []byte, 1), output, make(chan error, 1)}
	go func() {
		err := console.Relay(t.Context(), Terminal{Input: a.input, Notice: func(string) {}, Output: func(data []byte) (err error) {
			if len(data) > 0 {
				_, err = screen.Write(data)
			}
			return err
		}})
		console.Close()
		screen.Close()
		a.ended <- err
	}()
	return a
}

// exchange sends that many random bytes each way at once.
func (a attached) exchange(t *testing.T, serial net.Conn, size int) {
	t.Helper()
	typed, printed, random := make([]byte, size), make([]byte, size), rand.NewChaCha8([32]byte{})
	_, _ = random.Read(typed)
	_, _ = random.Read(printed)
	a.input <- typed
	go func() { _, _ = serial.Write(printed) }()
	shown := make(chan []byte, 1)
	go func() {
		got, _ := io.ReadAll(io.LimitReader(a.output, int64(size)))
		shown <- got
	}()
	if got, err := io.ReadAll(io.LimitReader(serial, int64(size))); !bytes.Equal(got, typed) {
		t.Fatalf("the machine got %d bytes that are not the %d typed: %v", len(got), size, err)
	}
	if got := <-shown; !bytes.Equal(got, printed) {
		t.Fatalf("the terminal got %d bytes that are not the %d printed", len(got), size)
	}
}

func (a attached) leave(t *testing.T) {
	t.Helper()
	close(a.input)
	must(t, <-a.ended)
}

func TestTheConsoleCarriesEveryByteBothWays(t *testing.T) {
	s := simulate(t)
	// The short ones each end on the number with which the next begins.
	for _, size := range []int{1, 1, 1, 64 << 10} {
		a := attach(t, s.Target, false)
		a.exchange(t, s.Serial, size)
		a.leave(t)
	}
}

func TestTheConsoleOutlastsLostDatagrams(t *testing.T) {
	s, front := simulate(t), listenUDP(t)
	back, err := net.Dial("udp", s.Address)
	must(t, err)
	defer back.Close()
	var client atomic.Pointer[net.UDPAddr]
	var lost atomic.Int32
	forward := func(read func([]byte) (int, error), write func([]byte)) {
		datagram := make([]byte, 1500)
		for count := 0; ; {
			n, err := read(datagram)
			if err != nil {
				return
			}
			if ipmi.PayloadType(datagram[5]&0x3f) == ipmi.PayloadTypeSOL {
				if count++; count%13 == 0 {
					lost.Add(1)
					continue
				}
			}
			write(datagram[:n])
		}
	}
	go forward(back.Read, func(datagram []byte) { _, _ = front.WriteTo(datagram, client.Load()) })
	go forward(func(datagram []byte) (int, error) {
		n, from, err := front.ReadFromUDP(datagram)
		client.Store(from)
		return n, err
	}, func(datagram []byte) { _, _ = back.Write(datagram) })

	attach(t, ipmiAt(front.LocalAddr().String()), false).exchange(t, s.Serial, 1500)
	if lost.Load() == 0 {
		t.Error("nothing was lost")
	}
}

func TestAConsoleIsTakenOverOnlyOnRequest(t *testing.T) {
	s := simulate(t)
	first := attach(t, s.Target, false)
	if _, err := s.OpenConsole(t.Context(), false); !errors.Is(err, ErrConsoleTaken) {
		t.Fatalf("got %v", err)
	}
	first.exchange(t, s.Serial, 10)

	second := attach(t, s.Target, true)
	if err := <-first.ended; !errors.Is(err, errConsoleEnded) {
		t.Errorf("the first ended with %v", err)
	}
	second.exchange(t, s.Serial, 10)
}

func TestAConsoleThatIsDisabled(t *testing.T) {
	s := simulate(t)
	socket, err := net.Dial("udp", s.Address)
	must(t, err)
	admin := &ipmiSession{Conn: socket}
	admin.client, err = ipmi.NewClient("", 0, "admin", password)
	must(t, err)
	must(t, admin.client.WithUDPProxy(admin).WithCipherSuiteID(ipmi.CipherSuiteID3).Connect(t.Context()))
	defer admin.logout()
	_, err = admin.client.RawCommand(t.Context(), ipmi.NetFnTransportRequest, 0x21, []byte{1, 1, 0}, "disable serial over LAN")
	must(t, err)
	if _, err := s.OpenConsole(t.Context(), true); !errors.Is(err, ErrConsoleDisabled) {
		t.Errorf("got %v", err)
	}
}

func TestARedfishLoginGoesToIPMIOnlyIfTheRackFileSaysSo(t *testing.T) {
	s := simulate(t)
	target := s.Target
	target.BMC.Address = "https://" + s.Address + "/redfish/v1/Systems/1"
	_, err := target.OpenConsole(t.Context(), false)
	wantError(t, err, `set bmc.console: "ipmi://127.0.0.1"`)

	before := target.BMC.Login()
	target.BMC.Console = s.BMC.Address
	if target.BMC.Login() == before {
		t.Error("the stored password would be used without being given again")
	}
	attach(t, target, false).exchange(t, s.Serial, 10)
}

// The simulator takes input even while its machine is off.
func TestInputThatTheBMCKeepsRefusingIsDropped(t *testing.T) {
	var notices []string
	r := relay{Terminal: Terminal{Notice: func(text string) { notices = append(notices, text) }}, unsent: []byte("yes"), inFlight: 3}
	refusal := ipmi.SOLPayloadPacket{NACK: true}
	if r.takeAck(refusal); string(r.unsent) != "yes" || len(notices) > 0 {
		t.Fatalf("after one refusal, %q is left, with the notices %q", r.unsent, notices)
	}
	r.refusedSince = r.refusedSince.Add(-2 * refusalLimit)
	if r.takeAck(refusal); len(r.unsent) > 0 || !strings.Contains(strings.Join(notices, ""), "dropped") {
		t.Errorf("%q is left, with the notices %q", r.unsent, notices)
	}
}
