package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

const (
	// escapeKey is Ctrl-]. Unlike ~. it is not caught by an SSH session on the way.
	escapeKey = 0x1d
	// leaveLimit is how long the daemon gets to confirm that the console has ended.
	leaveLimit = 3 * time.Second
)

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console NAME",
		Short: "Attach to a machine's serial console",
		Long: "Attach to a machine's serial console, through the daemon and the BMC's IPMI serial over LAN. " +
			"On a terminal, Ctrl-] leaves, and every other key goes to the machine. " +
			"Input from a pipe or a file is sent unchanged, and the command leaves once that has ended and the console is idle.",
		Example: "  pilotlight console w1\n  pilotlight console w1 --take-over\n  pilotlight console w1 --idle 10m > boot.log < /dev/null",
	}
	takeOver := cmd.Flags().Bool("take-over", false, "end the console that someone else has open")
	idle := cmd.Flags().Duration("idle", 2*time.Second, "once piped input has ended, leave after this long without output")
	return withMachine(cmd, machineCheck(checkHasBMC).passes, func(daemon *client.Client, m inventory.MachineView) error {
		if *idle < 0 {
			return errors.New("--idle must not be negative")
		}
		console, err := daemon.Console(cmd.Context(), m.Name, *takeOver)
		if err != nil {
			return err
		}
		defer console.Close()
		return attach(cmd, m.Name, console, *idle)
	})
}

func attach(cmd *cobra.Command, name string, console *client.Console, idle time.Duration) error {
	// By default these would kill the process with the terminal still raw.
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	defer stop()
	in, stderr := cmd.InOrStdin(), cmd.ErrOrStderr()
	restore, isRaw, err := term.Raw(in)
	if err != nil {
		return err
	}
	defer func() {
		restore()
		term.Reset(cmd.OutOrStdout())
	}()
	if isRaw {
		fmt.Fprintf(stderr, "Attached to %s. Press Enter for a prompt, and Ctrl-] to leave.\r\n", name)
	}

	out := activity{cmd.OutOrStdout(), make(chan struct{}, 1)}
	ended, inputEnded := make(chan error, 1), make(chan error, 1)
	notice := func(text string) { fmt.Fprintf(stderr, "\r\npilotlight: %s\r\n", term.Printable(text)) }
	go func() { ended <- console.Copy(context.Background(), out, notice) }()
	go func() {
		if isRaw {
			copyUntilEscape(console, in)
			inputEnded <- nil
		} else if _, err := io.Copy(console, in); err != nil {
			inputEnded <- err
		} else {
			out.awaitIdle(idle)
			_ = console.Leave() // However long the BMC takes over the input, the daemon then ends the console.
		}
	}()
	select {
	case err := <-ended:
		return err
	case err = <-inputEnded:
	case <-ctx.Done():
	}
	go func() { _ = console.Leave() }()
	select {
	case reason := <-ended:
		return cmp.Or(reason, err)
	case <-time.After(leaveLimit):
		return err
	}
}

func copyUntilEscape(console io.Writer, keys io.Reader) {
	buffer := make([]byte, 4<<10)
	for {
		n, readErr := keys.Read(buffer)
		typed, _, escaped := bytes.Cut(buffer[:n], []byte{escapeKey})
		if _, err := console.Write(typed); escaped || err != nil || readErr != nil {
			return
		}
	}
}

// activity is a writer that can be waited on to fall idle.
type activity struct {
	out   io.Writer
	wrote chan struct{}
}

func (a activity) Write(data []byte) (int, error) {
	select {
	case a.wrote <- struct{}{}:
	default:
	}
	return a.out.Write(data)
}

func (a activity) awaitIdle(idle time.Duration) {
	for {
		select {
		case <-a.wrote:
		case <-time.After(idle):
			return
		}
	}
}
