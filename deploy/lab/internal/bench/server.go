package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
)

// A server is the daemon or a peer, with a new directory for its state and its log.
type server struct {
	name, dir string
	cmd       *exec.Cmd
	ended     chan struct{}
}

func (s *stage) newServer(name string) (*server, error) {
	dir, err := os.MkdirTemp(s.dir, "server-")
	server := &server{name: name, dir: dir, ended: make(chan struct{})}
	s.servers = append(s.servers, server)
	return server, err
}

func (s *server) path(name string) string { return filepath.Join(s.dir, name) }

// start runs a program in a process group of its own, until stop.
func (s *server) start(env []string, program string, args ...string) error {
	log, err := os.OpenFile(s.path("log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, append(os.Environ(), env...), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd = cmd
	go func() {
		defer close(s.ended)
		_ = cmd.Wait() // ProcessState says more
	}()
	return nil
}

func (s *server) signal(signal syscall.Signal) {
	select {
	case <-s.ended:
	default:
		_ = syscall.Kill(-s.cmd.Process.Pid, signal) // it may just have ended
	}
}

// stop kills the server, whose state nobody will read again.
func (s *server) stop() {
	if s.cmd != nil {
		s.signal(syscall.SIGKILL)
		<-s.ended
	}
}

// alone lets the server run while f does, and then freezes it, so that its
// background work takes nothing from another's turn. An error carries its log.
func (s *server) alone(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	go func() {
		select {
		case <-s.ended:
			cancel()
		case <-ctx.Done():
		}
	}()
	s.thaw()
	err := f(ctx)
	s.signal(syscall.SIGSTOP)

	select {
	case <-s.ended:
		err = fmt.Errorf("it stopped by itself: %s", s.cmd.ProcessState)
	default:
	}
	if err == nil {
		return nil
	}
	log, readErr := os.ReadFile(s.path("log"))
	return errors.Join(fmt.Errorf("%w\nthe log of %s ends:\n%s", err, s.name, command.Tail(string(log), 10)), readErr)
}

// under returns the server as a contestant that is put under load.
func (s *server) under(load turn) contestant {
	return contestant{s.name, func(ctx context.Context) (rate float64, err error) {
		err = s.alone(ctx, func(ctx context.Context) (err error) {
			rate, err = load(ctx)
			return err
		})
		return rate, err
	}}
}

// await repeats check until it passes.
func (s *server) await(ctx context.Context, check func(context.Context) error) error {
	return s.alone(ctx, func(ctx context.Context) error {
		for {
			err := check(ctx)
			if err == nil {
				return nil
			}
			select {
			case <-ctx.Done():
				return fmt.Errorf("%s never became ready: %w", s.name, err)
			case <-time.After(50 * time.Millisecond):
			}
		}
	})
}

// awaitPort waits until the server has bound a "tcp" or "udp" port.
func (s *server) awaitPort(ctx context.Context, protocol string, port uint16) error {
	return s.await(ctx, func(context.Context) error {
		// The process's own view could be that of a thread among the clients.
		sockets, err := os.ReadFile("/proc/thread-self/net/" + protocol)
		if err == nil && !strings.Contains(string(sockets), fmt.Sprintf(":%04X 00000000:0000", port)) {
			err = fmt.Errorf("nothing listens on %s port %d", protocol, port)
		}
		return err
	})
}

// thaw lets the server run until it is next measured [server.alone].
func (s *server) thaw() { s.signal(syscall.SIGCONT) }

// cpu returns the time that the server has spent on all cores.
func (s *server) cpu() time.Duration {
	const scheduledTime = 2 // This is how clock_getcpuclockid(3) names a process's clock.
	var spent unix.Timespec
	_ = unix.ClockGettime(int32(^s.cmd.Process.Pid<<3|scheduledTime), &spent) // If the server has ended, its answers will tell.
	return time.Duration(spent.Nano())
}

// peakMiB returns the most memory that the server has had resident.
func (s *server) peakMiB() (float64, error) { return s.memoryMiB("VmHWM") }

func (s *server) resetPeak() error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", s.cmd.Process.Pid), []byte("5"), 0)
}

func (s *server) memoryMiB(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), field+":")
	var kib float64
	if _, err := fmt.Sscanf(rest, "%f kB", &kib); err != nil {
		return 0, fmt.Errorf("%s of %s: %w", field, s.name, err)
	}
	return kib / 1024, nil
}
