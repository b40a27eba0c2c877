package main

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

// quietLogNotice is how long a followed log may be empty before that is said, since the unit may be misspelt.
const quietLogNotice = 3 * time.Second

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs MACHINES",
		Short: "Read machines' journals",
		Long: "Read machines' journals through their agents. This needs neither SSH nor Kubernetes, and works on the live system too. " +
			"Times are in UTC. With several machines, each line begins with its machine's name.",
		Example: "  pilotlight logs w1 -u kubelet --since 1h\n" +
			"  pilotlight logs w1 --kernel --boot -1\n" +
			"  pilotlight logs --role control-plane -u containerd -f",
	}
	var query inventory.LogQuery
	flags := cmd.Flags()
	flags.StringVarP(&query.Unit, "unit", "u", "", "only this systemd unit, such as kubelet, containerd or pilotlight-agent")
	flags.BoolVarP(&query.Kernel, "kernel", "k", false, "only the kernel's messages")
	flags.StringVar(&query.Since, "since", "", `from this long ago, such as 1h, or from this time, such as "2026-05-17 14:30" in UTC`)
	lines := flags.IntP("lines", "n", inventory.DefaultLogLines, "only this many of the last entries; --since lifts the default")
	boot := flags.Int("boot", 0, "only this boot: 0 is the current one, and -1 the one before")
	flags.BoolVarP(&query.Follow, "follow", "f", false, "go on with new entries, until interrupted")
	return withMachines(cmd, checkListed, func(daemon *client.Client, machines []inventory.MachineView) error {
		if flags.Changed("lines") {
			query.Lines = lines
		}
		if flags.Changed("boot") {
			query.Boot = boot
		}
		if flags.Changed("unit") && query.Unit == "" {
			return errors.New("--unit is empty; give it a value, or leave it out")
		}
		if err := query.Validate(); err != nil {
			return err
		}
		printer := &logPrinter{cmd: cmd, daemon: daemon, query: query}
		if len(machines) > 1 {
			return printer.printAll(namesOf(machines))
		}
		return printer.print(machines[0].Name, "")
	})
}

type logPrinter struct {
	cmd    *cobra.Command
	daemon *client.Client
	query  inventory.LogQuery
	// printing keeps the lines of several machines whole.
	printing sync.Mutex
}

// printAll takes one machine after the other, unless it follows them. One that fails stops no other.
func (p *logPrinter) printAll(names []string) error {
	if p.query.Follow && len(names) > inventory.MaxLogStreams {
		return fmt.Errorf("%d machines are chosen, and at most %d can be followed", len(names), inventory.MaxLogStreams)
	}
	width := 0
	for _, name := range names {
		width = max(width, len(name))
	}
	var all sync.WaitGroup
	var failed atomic.Int32
	for _, name := range names {
		if err := p.cmd.Context().Err(); err != nil && !p.query.Follow {
			return err
		}
		all.Go(func() {
			if err := p.print(name, fmt.Sprintf("%-*s ", width, name)); err != nil {
				failed.Add(1)
				p.note(err.Error())
			}
		})
		if !p.query.Follow {
			all.Wait()
		}
	}
	all.Wait()
	if failed.Load() > 0 {
		return fmt.Errorf("%d of %d machine(s) failed", failed.Load(), len(names))
	}
	return nil
}

func (p *logPrinter) print(name, prefix string) error {
	ctx, empty := p.cmd.Context(), true
	notice := time.AfterFunc(quietLogNotice, func() {
		if p.query.Follow {
			p.note(name + ": no entries yet; waiting")
		}
	})
	defer notice.Stop()
	for line, err := range p.daemon.Logs(ctx, name, p.query) {
		if err == nil {
			notice.Stop()
			empty = false
			p.printing.Lock()
			_, err = fmt.Fprintln(p.cmd.OutOrStdout(), term.Printable(prefix+line))
			p.printing.Unlock()
		}
		if p.query.Follow && ctx.Err() != nil {
			return nil // An interrupt is how following ends.
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if empty {
		p.note(name + ": no entries match")
	}
	return nil
}

func (p *logPrinter) note(text string) {
	p.printing.Lock()
	defer p.printing.Unlock()
	term.Linef(p.cmd.ErrOrStderr(), "%s", text)
}
