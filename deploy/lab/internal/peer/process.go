package peer

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"syscall"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
)

// commandTimeout is how long a program may take over what should be immediate.
const commandTimeout = 30 * time.Second

// A Process is a program that runs on while the scenario does.
type Process struct {
	title   string
	process *os.Process
	ended   chan struct{}
	log     string
	read    int // how much of the log Expect has passed
}

// Start starts a program.
func (h *Host) Start(ctx context.Context, program ...string) (*Process, error) {
	log, err := os.CreateTemp(h.dir, program[0]+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := h.command(ctx, program)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{title: program[0] + " on " + h.Name, process: cmd.Process, ended: make(chan struct{}), log: log.Name()}
	go func() {
		defer close(p.ended)
		_ = cmd.Wait() // Expect reports what it said
	}()
	return p, nil
}

// Expect waits for the program to print a match of pattern, after the last
// match, and returns the pattern's last group.
func (p *Process) Expect(ctx context.Context, pattern string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	wanted := regexp.MustCompile(pattern)
	for over := false; ; {
		log, err := os.ReadFile(p.log)
		if err != nil {
			return "", err
		}
		news := string(log[p.read:])
		if at := wanted.FindStringSubmatchIndex(news); at != nil {
			p.read += at[1]
			return news[at[len(at)-2]:at[len(at)-1]], nil
		}
		if over {
			return "", fmt.Errorf("%s did not print %q, but:\n%s", p.title, pattern, command.Tail(string(log), 25))
		}
		select {
		case <-ctx.Done():
			over = true
		case <-p.ended:
			over = true
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Signal sends the program a signal.
func (p *Process) Signal(signal syscall.Signal) error { return p.process.Signal(signal) }

// Kill ends the program, with no chance to say goodbye to a server.
func (p *Process) Kill() {
	_ = p.process.Kill() // it may have ended already
	<-p.ended
}
