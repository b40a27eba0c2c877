package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/termtest"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// scriptLimit bounds every wait, and the life of every process.
const scriptLimit = 2 * time.Minute

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"pilotlight": func() {
		// Not even a test that is killed leaves it behind.
		_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
		time.AfterFunc(scriptLimit, func() { _ = unix.Kill(os.Getpid(), unix.SIGKILL) })
		main()
	}})
}

// TestScripts runs the program as a user does. In a script, $D is the --data-dir of its own daemon.
func TestScripts(t *testing.T) {
	var hosts atomic.Int32
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("D", "--data-dir="+env.WorkDir+"/data")
			env.Setenv("TERM", "xterm")
			// With an address of its own, a script cannot meet another's daemon on a port that it has left.
			env.Setenv("LISTEN", fmt.Sprintf("127.0.70.%d:0", hosts.Add(1)))
			env.Values["jobs"] = jobs{}
			return os.CopyFS(env.WorkDir, os.DirFS("testdata/racks"))
		},
		Condition: func(name string) (bool, error) {
			if name != "netns" {
				return false, fmt.Errorf("no condition %q", name)
			}
			return exec.Command("unshare", "-rn", "ip", "link", "add", "type", "veth").Run() == nil, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": scriptServe, "start": scriptStart, "finish": scriptFinish, "await": scriptAwait,
			"exits": scriptExits, "record": scriptRecord, "screen": scriptScreen,
		},
	})
}

type jobs map[string]job

type job struct {
	cmd  *exec.Cmd
	done chan struct{}
}

func jobsOf(ts *testscript.TestScript) jobs { return ts.Value("jobs").(jobs) }

// start [-tty] JOB ARGS... runs pilotlight in the background. All its output goes to JOB.out.
func scriptStart(ts *testscript.TestScript, _ bool, args []string) {
	onTerminal := args[0] == "-tty"
	if onTerminal {
		args = args[1:]
	}
	out, err := os.Create(ts.MkAbs(args[0] + ".out"))
	ts.Check(err)
	j := job{exec.Command("pilotlight", args[1:]...), make(chan struct{})}
	j.cmd.Dir, j.cmd.Stdout, j.cmd.Stderr = ts.MkAbs("."), out, out
	for _, name := range []string{"HOME", "TERM", "NO_COLOR", "GOCOVERDIR", "GORACE"} {
		j.cmd.Env = append(j.cmd.Env, name+"="+ts.Getenv(name))
	}
	drain := func() {}
	if onTerminal {
		master, slave, err := termtest.Open(80, 24)
		ts.Check(err)
		defer slave.Close()
		j.cmd.Stdout, j.cmd.Stderr = slave, slave
		drain = func() {
			_, _ = io.Copy(out, master) // It ends when the process does.
			master.Close()
		}
	}
	ts.Check(j.cmd.Start())
	go func() {
		drain()
		_ = j.cmd.Wait()
		out.Close()
		close(j.done)
	}()
	jobsOf(ts)[args[0]] = j
	ts.Defer(func() {
		_ = j.cmd.Process.Kill()
		<-j.done
	})
}

// finish JOB CODE [INT|KILL] waits for a job's exit code, which is -1 if it was killed.
func scriptFinish(ts *testscript.TestScript, _ bool, args []string) {
	j := jobsOf(ts)[args[0]]
	if len(args) > 2 {
		ts.Check(j.cmd.Process.Signal(map[string]os.Signal{"INT": syscall.SIGINT, "KILL": syscall.SIGKILL}[args[2]]))
	}
	<-j.done
	if code := j.cmd.ProcessState.ExitCode(); strconv.Itoa(code) != args[1] {
		ts.Fatalf("exit code %d, after:\n%s", code, ts.ReadFile(args[0]+".out"))
	}
}

// serve ARGS... starts the job "daemon", and returns when that listens.
func scriptServe(ts *testscript.TestScript, _ bool, args []string) {
	urlFile := ts.MkAbs("data/operator.url")
	before, _ := os.Stat(urlFile)
	scriptStart(ts, false, append([]string{"daemon", "serve", ts.Getenv("D"), "--offline", "--listen", ts.Getenv("LISTEN")}, args...))
	eventually(ts, "daemon", func() bool {
		now, err := os.Stat(urlFile)
		return err == nil && !os.SameFile(before, now)
	})
}

// await JOB PATTERN waits for a job to print something.
func scriptAwait(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[1])
	eventually(ts, args[0], func() bool { return pattern.MatchString(ts.ReadFile(args[0] + ".out")) })
}

func eventually(ts *testscript.TestScript, job string, holds func() bool) {
	for deadline := time.Now().Add(scriptLimit / 4); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("%s has printed only:\n%s", job, ts.ReadFile(job+".out"))
		}
	}
}

// exits CODE ARGS... runs pilotlight, and checks its exit code.
func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	exit, failed := errors.AsType[*exec.ExitError](ts.Exec("pilotlight", args[1:]...))
	if !failed || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit code %s", exit, args[0])
	}
}

// screen JOB prints what a job has left on its terminal.
func scriptScreen(ts *testscript.TestScript, _ bool, args []string) {
	fmt.Fprint(ts.Stdout(), termtest.Replay(ts.ReadFile(args[0]+".out")))
}

// hostile would retitle and clear a terminal, and reverse its text.
const hostile = "\x1b]0;owned\a\x1b[2J\u009b2J\u0085\x7f\u202e\r\t磁盘"

// record MACHINE FATE writes what a machine would have reported into the database
// of a stopped daemon, since one without --interface hears from none.
func scriptRecord(ts *testscript.TestScript, _ bool, args []string) {
	db, err := store.Open(ts.MkAbs("data/inventory.db"), slog.New(slog.DiscardHandler))
	ts.Check(err)
	defer db.Close()
	name := args[0]
	hardware := inventory.Hardware{
		Product: hostile, Disks: []inventory.Disk{{Path: "/dev/sda", Model: hostile, SizeBytes: 1 << 40, Contents: hostile}},
	}
	note := func(event inventory.Event, change func(*lifecycle.State)) {
		ts.Check(db.Record(name, event, "reported "+string(event), func(s *lifecycle.State) error {
			change(s)
			return nil
		}))
	}
	switch args[1] {
	case "discovered":
		_, err := db.Discover(inventory.MAC{0x52, 0x54, 0, 0, 9, 9}, netip.MustParseAddr("192.0.2.199"), hardware)
		ts.Check(err)
	case "cabled":
		for i, port := range []inventory.SwitchPort{"leaf1 Ethernet1", "leaf1.example.com Ethernet2", "leaf1 Ethernet3"} {
			n := byte(i + 1)
			mac := inventory.MAC{0x52, 0x54, 0, 0, 9, n}
			_, err := db.Discover(mac, netip.Addr{}, inventory.Hardware{
				Product: hostile, Serial: fmt.Sprint("SN000", n), Disks: []inventory.Disk{{Serial: fmt.Sprint("D", n)}},
				NICs: []inventory.NIC{{MAC: mac, SwitchPort: port}}, BMCAddresses: []netip.Addr{netip.AddrFrom4([4]byte{198, 51, 100, n})},
			})
			ts.Check(err)
		}
	case "leased":
		m, _ := db.Machine(name)
		addr, err := db.Offer(m.MACs[0], db.Rack().Network.Subnets)
		ts.Check(err)
		ts.Check(errors.Join(db.Lease(m.MACs[0], addr, time.Now().Add(time.Hour)), db.SyncLeases()))
	case "stuck":
		note(inventory.EventEnrolled, func(s *lifecycle.State) { s.Hardware = &hardware })
		db.NoteError(name, inventory.EventHeld, inventory.CauseDiskNotBlank.Errorf("its disk holds %s", hostile))
	case "booted":
		note(inventory.EventEnrolled, func(*lifecycle.State) {})
		note(inventory.EventInstall, func(*lifecycle.State) {})
		note(inventory.EventInstalled, func(s *lifecycle.State) { s.InstalledAt = time.Now() })
		note(inventory.EventDiskBoot, func(s *lifecycle.State) { s.DiskBootAt = time.Now() })
	default:
		ts.Fatalf("no fate %q", args[1])
	}
}
