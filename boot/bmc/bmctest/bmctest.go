// Package bmctest runs OpenIPMI's simulator for tests.
package bmctest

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
)

// The logins are the operator's, and "admin" with the same password.
const (
	Username = "operator"
	Password = "correct-horse"
)

// chassis is the machine behind the simulator. It keeps each value in a file, and logs what is set.
const chassis = `cd "$(dirname "$0")"
case $1 in
get) echo "$2:$(cat "$2")" ;;
set) printf '%s=%s ' "$2" "$(echo $3 $4 | tr ' ' ,)" >>log; [ -e "ignores-$2" ] || echo "$3" >"$2" ;;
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
sol "tcp:%s" 115200
user 2 true %q %q operator 10 md5
user 3 true "admin" %[5]q admin 10 md5
`

const setUp = `mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02
sel_enable 0x20 5000 0x0a
%s
mc_enable 0x20
`

// Simulator is a BMC on loopback, whose machine is on.
type Simulator struct {
	// Address is HOST:PORT.
	Address string
	// Serial is the machine's end of its serial port. It has a deadline, which only turns a hang into a failure.
	Serial net.Conn
	t      *testing.T
	dir    string
}

// Start makes the test parallel, and gives the simulator these commands, of ipmi_sim_cmd(5).
func Start(t *testing.T, commands ...string) *Simulator {
	if _, err := exec.LookPath("ipmi_sim"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs ipmi_sim, which `make test` fetches")
	}
	t.Parallel()
	s, deadline := &Simulator{t: t, dir: t.TempDir()}, time.Now().Add(10*time.Minute)
	free, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	s.must(err)
	serial, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	s.must(err)
	defer serial.Close()
	s.Address = free.LocalAddr().String()
	s.Put("chassis", chassis)
	s.Put("power", "1")
	s.Put("boot", "default")
	s.Put("log", "")
	s.Put("lan.conf", fmt.Sprintf(lanSettings, free.LocalAddr().(*net.UDPAddr).Port, s.dir, serial.Addr(), Username, Password))
	s.Put("commands", fmt.Sprintf(setUp, strings.Join(commands, "\n")))
	// This socket comes first, so that it cannot be given the simulator's port.
	ping, err := net.Dial("udp", s.Address)
	s.must(err)
	defer ping.Close()
	s.must(free.Close())

	program := exec.CommandContext(t.Context(), "ipmi_sim", "-c", "lan.conf", "-f", "commands", "-s", ".", "-n", "-p")
	program.Dir, program.SysProcAttr = s.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	s.must(program.Start())
	t.Cleanup(func() { _ = program.Wait() })
	s.must(serial.SetDeadline(deadline))
	s.Serial, err = serial.Accept()
	s.must(err)
	t.Cleanup(func() { s.Serial.Close() })
	s.must(s.Serial.SetDeadline(deadline))
	for ; ; time.Sleep(20 * time.Millisecond) {
		_, _ = ping.Write([]byte{6, 0, 0xff, 6, 0, 0, 0x11, 0xbe, 0x80, 0, 0, 0}) // RMCP's presence ping.
		_ = ping.SetReadDeadline(time.Now().Add(time.Second))
		if _, err := ping.Read(make([]byte, 64)); err == nil || time.Now().After(deadline) {
			s.must(err)
			return s
		}
	}
}

func (s *Simulator) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Put writes one of the machine's files: "power", "boot", or "ignores-" and one of those.
func (s *Simulator) Put(name, text string) {
	s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// WantSet checks what has been set since it last did. A datagram that was sent again counts once.
func (s *Simulator) WantSet(want string) {
	s.t.Helper()
	log, err := os.ReadFile(filepath.Join(s.dir, "log"))
	if got := strings.Join(slices.Compact(strings.Fields(string(log))), " "); err != nil || got != want {
		s.t.Errorf("got %q and %v, want %q", got, err, want)
	}
	s.Put("log", "")
}

// Event is the command that logs an event of a sensor's own kind (IPMI 2.0, table 42-3), or the end of one.
func Event(sensorType, sensor, offset byte, ended bool) string {
	kind := map[bool]int{false: 0x6f, true: 0xef}[ended]
	return fmt.Sprintf("sel_add 0x20 0x02 0 0 0 0 0x20 0 4 %#x %#x %#x %#x 0xff 0xff", sensorType, sensor, kind, offset)
}

// Sensor is the command that names a sensor, with an event-only record (IPMI 2.0, table 43-3).
func Sensor(sensorType, sensor byte, name string) string {
	record := append([]byte{0, 0, 0x51, 3, byte(12 + len(name)), 0x20, 0, sensor, 0x20, 1, sensorType, 0x6f, 0, 0, 0, 0, 0xc0 | byte(len(name))}, name...)
	return fmt.Sprintf("main_sdr_add 0x20 % #x", record)
}
