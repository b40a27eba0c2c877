package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/boot/bmc/bmctest"
	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/termtest"
)

// bmcRack is a daemon whose w1 has OpenIPMI's simulator. w2 has a Redfish BMC that never answers, and cp1 has none.
type bmcRack struct {
	*bmctest.Simulator
	t      *testing.T
	data   string
	daemon *process
}

func startBMCRack(t *testing.T, commands ...string) bmcRack {
	r := bmcRack{Simulator: bmctest.Start(t, commands...), t: t, data: t.TempDir()}
	hanging, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	t.Cleanup(func() { hanging.Close() })
	text, err := os.ReadFile("testdata/racks/flatcar.yaml")
	r.must(err)
	entry := func(name, address string) string {
		return fmt.Sprintf("name: %s, bmc: {address: '%s', username: %s, password: %s},", name, address, bmctest.Username, bmctest.Password)
	}
	rack := filepath.Join(t.TempDir(), "rack.yaml")
	withBMCs := strings.NewReplacer("name: w1,", entry("w1", "ipmi://"+r.Address), "name: w2,", entry("w2", "https://"+hanging.Addr().String()))
	r.must(os.WriteFile(rack, []byte(withBMCs.Replace(string(text))), 0o600))
	r.daemon = r.start("", nil, "serve", "--rack", rack, "--offline", "--listen", "127.0.0.1:0")
	r.daemon.await("serving the status page")
	return r
}

func (r bmcRack) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// process is the program, and all that it has printed.
type process struct {
	*exec.Cmd
	t      *testing.T
	mu     sync.Mutex
	output bytes.Buffer
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

func (p *process) printed() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func (r bmcRack) start(token string, stdin io.Reader, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(r.t.Context(), "pilotlight", append(args, "--data-dir", r.data)...), t: r.t}
	p.Stdin, p.Stdout, p.Stderr = stdin, p, p
	p.Env = append(os.Environ(), "PILOTLIGHT_URL=", "PILOTLIGHT_CA=", "PILOTLIGHT_TOKEN="+token)
	r.must(p.Start())
	r.t.Cleanup(func() { _ = p.Wait() })
	return p
}

func (r bmcRack) run(args ...string) *process { return r.start("", nil, args...) }

func (r bmcRack) token(name, role string) string {
	return regexp.MustCompile(`(?m)^\w+$`).FindString(r.run("token", "create", name, "--role", role).ends(0, "Made"))
}

func (p *process) await(pattern string) {
	p.t.Helper()
	for deadline := time.Now().Add(scriptLimit / 2); !regexp.MustCompile(pattern).MatchString(p.printed()); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("%v has not printed %s, only:\n%s", p.Args, pattern, p.printed())
		}
	}
}

func (p *process) ends(code int, pattern string) (output string) {
	p.t.Helper()
	_ = p.Wait()
	if got := p.ProcessState.ExitCode(); got != code || !regexp.MustCompile(pattern).MatchString(p.printed()) {
		p.t.Fatalf("%v: got %d and:\n%s\nwant %d and %s", p.Args, got, p.printed(), code, pattern)
	}
	return p.printed()
}

func (r bmcRack) machineGets(want string) {
	r.t.Helper()
	if got, err := io.ReadAll(io.LimitReader(r.Serial, int64(len(want)))); string(got) != want {
		r.t.Fatalf("the machine got %.100q and %v, want %.100q", got, err, want)
	}
}

// terminal is a console on a pseudo-terminal.
type terminal struct {
	*process
	keys, slave *os.File
	before      unix.Termios
}

func (r bmcRack) attach(token string, flags ...string) terminal {
	master, slave, err := termtest.Open(80, 24)
	r.must(err)
	r.t.Cleanup(func() { master.Close(); slave.Close() })
	before, err := unix.IoctlGetTermios(int(slave.Fd()), unix.TCGETS)
	r.must(err)
	p := r.start(token, slave, append([]string{"console", "w1"}, flags...)...)
	p.await(`Ctrl-\] to leave`)
	return terminal{p, master, slave, *before}
}

func (c terminal) endsRestored(code int, pattern string) {
	c.t.Helper()
	c.ends(code, pattern)
	if after, err := unix.IoctlGetTermios(int(c.slave.Fd()), unix.TCGETS); err != nil || *after != c.before {
		c.t.Errorf("the terminal is left as %+v: %v", after, err)
	}
}

func TestConsoleOnATerminal(t *testing.T) {
	r := startBMCRack(t)
	ana := r.token("ana", "admin")
	first := r.attach(ana)
	r.daemon.await(`a console is being opened.* component=audit token=ana .*machine=w1`)
	fmt.Fprint(first.keys, "root\r\x03\x1a~.")
	r.machineGets("root\r\x03\x1a~.")
	fmt.Fprint(r.Serial, "Password:")
	first.await("Password:")

	r.run("console", "w1").ends(1, "another console is open, by the token ana .*`pilotlight console w1 --take-over`")
	second := r.attach("", "--take-over")
	first.endsRestored(1, "the token admin has taken the console over")
	fmt.Fprint(second.keys, "exit\x1dunsent")
	r.machineGets("exit")
	second.endsRestored(0, "")

	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		signalled := r.attach("", "--take-over")
		r.must(signalled.Process.Signal(signal))
		signalled.endsRestored(0, "")
	}

	revoked := r.attach(ana, "--take-over")
	r.run("token", "revoke", "ana", "--yes").ends(0, "")
	revoked.endsRestored(1, "the token has been revoked")
	r.daemon.await(`a console has ended.* token=ana .*revoked`)

	last := r.attach("")
	r.must(r.daemon.Process.Signal(syscall.SIGTERM))
	last.endsRestored(1, "the daemon has stopped|connection to the daemon was lost")
	if log := r.daemon.ends(0, ""); strings.Contains(log, bmctest.Password) || strings.Contains(log, "Password:") {
		t.Errorf("the log has the password or the console's text:\n%s", log)
	}
}

func TestConsoleOnPipes(t *testing.T) {
	r := startBMCRack(t)
	input := strings.Repeat("no escape \x1d\n", 5000)
	sender := r.start("", strings.NewReader(input), "console", "w1", "--idle", "0")
	r.machineGets(input)
	sender.ends(0, `\A\z`)

	recorder := r.start("", strings.NewReader("\r"), "console", "w1", "--idle", "1h")
	r.machineGets("\r")
	fmt.Fprint(r.Serial, "\x1b[2Jlogin: ")
	recorder.await("login: ")
	r.must(recorder.Process.Signal(os.Interrupt))
	recorder.ends(0, `\A\x1b\[2Jlogin: \z`)

	r.start(r.token("wall", "read-only"), nil, "console", "w1").ends(1, "needs an admin's token")
	r.run("console", "cp1").ends(1, "no bmc in the rack file")
	r.run("console", "w2").ends(1, `listed as Redfish.* set bmc.console: "ipmi://127.0.0.1"`)
}

func TestLocate(t *testing.T) {
	r := startBMCRack(t)
	r.run("locate", "w1", "cp1").ends(1, "cp1 has no bmc")
	r.WantSet("")
	r.run("locate", "w1").ends(0, `w1 +on +the BMC accepted`)
	r.WantSet("identify=255,1")
	r.run("locate", "--group", "storage", "--off", "-o", "json").ends(0, `"name": "w1",\s+"on": false`)
	r.WantSet("identify=0,0")
}
