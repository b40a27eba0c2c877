package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// maxJournalctls is above the daemon's limit, since one whose reader has gone runs until its next heartbeat.
const maxJournalctls = 2 * inventory.MaxLogStreamsPerMachine

var logPollBackoff = wait.Backoff{Duration: time.Second, Factor: 2, Cap: 8 * time.Second, Steps: math.MaxInt}

// logServer answers requests for the journal. It shares only the client with the loop, so no step holds it up.
type logServer struct {
	// appliance is nil until the loop has connected, and is replaced when the loop connects again.
	appliance atomic.Pointer[client]
	running   atomic.Int32
}

// run logs none of its failures: the loop already says when the appliance does not answer.
func (s *logServer) run(ctx context.Context) {
	var answers sync.WaitGroup
	defer answers.Wait()
	for backoff := logPollBackoff; ctx.Err() == nil; {
		appliance := s.appliance.Load()
		if appliance == nil {
			sleep(ctx, time.Second)
			continue
		}
		var request protocol.LogRequest
		asked := time.Now()
		switch err := appliance.call(ctx, protocol.LogRequestPath, nil, &request); {
		case errors.Is(err, errNotFound): // The daemon is of an earlier release.
			sleep(ctx, time.Minute)
		case err != nil:
			sleep(ctx, backoff.Step())
		case request.ID == "":
			backoff = logPollBackoff
			sleep(ctx, time.Second-time.Since(asked)) // Two agents with one key end each other's polls at once.
		default:
			backoff = logPollBackoff
			answers.Go(func() { s.answer(ctx, request) })
		}
	}
}

func (s *logServer) answer(ctx context.Context, request protocol.LogRequest) {
	defer s.running.Add(-1)
	err := fmt.Errorf("the agent already runs journalctl %d times, which is its limit", maxJournalctls)
	if s.running.Add(1) <= maxJournalctls {
		err = readJournal(ctx, request.Query, func(text []byte) error { return s.send(ctx, protocol.LogChunk{ID: request.ID, Text: text}) })
	}
	last := protocol.LogChunk{ID: request.ID, Last: true}
	if err != nil {
		last.Error = err.Error()
	}
	_ = s.send(ctx, last) // If this is lost, the daemon's timeout tells the reader.
}

// send does not repeat a call that has failed, since the reader may have been given its text.
func (s *logServer) send(ctx context.Context, chunk protocol.LogChunk) error {
	for {
		var receipt protocol.LogReceipt
		if err := s.appliance.Load().call(ctx, protocol.LogChunkPath, chunk, &receipt); err != nil || receipt.Taken {
			return err
		}
		if receipt.Stop {
			return errors.New("the reader has gone")
		}
	}
}

// readJournal passes journalctl's output to send, and no text at each quiet heartbeat. If send fails, journalctl is killed.
func readJournal(ctx context.Context, query inventory.LogQuery, send func([]byte) error) error {
	args, err := journalctlArgs(query, time.Now())
	if err != nil {
		return err
	}
	output, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	var stderr tailWriter
	command := exec.CommandContext(ctx, "journalctl", args...)
	command.Stdout, command.Stderr = stdout, &stderr
	err = command.Start()
	stdout.Close()
	if err != nil {
		return err
	}
	for buffer := make([]byte, protocol.MaxLogChunkBytes); ; {
		_ = output.SetReadDeadline(time.Now().Add(protocol.LogHeartbeat))
		n, err := output.Read(buffer)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			err = send(buffer[:n])
		}
		if err != nil {
			_, _ = command.Process.Kill(), command.Wait()
			return err
		}
	}
	if err := command.Wait(); err != nil {
		return fmt.Errorf("journalctl: %w%s", err, digest("", string(stderr)))
	}
	return nil
}

// journalctlArgs joins each value to its option, so that none can be taken for another option or for a match.
func journalctlArgs(query inventory.LogQuery, now time.Time) ([]string, error) {
	if err := query.Validate(); err != nil {
		return nil, err
	}
	args := []string{"--no-pager", "--quiet", "--no-hostname", "--utc", "--output=short-iso"}
	lines := strconv.Itoa(inventory.DefaultLogLines)
	if query.Since != "" {
		start, _ := query.Start(now) // By the machine's own clock, which has dated the entries.
		args, lines = append(args, fmt.Sprintf("--since=@%d", max(start.Unix(), 0))), "all"
	}
	if query.Lines != nil {
		lines = strconv.Itoa(*query.Lines)
	}
	args = append(args, "--lines="+lines)
	if query.Unit != "" {
		args = append(args, "--unit="+query.Unit)
	}
	if query.Kernel {
		args = append(args, "--dmesg")
	}
	if query.Boot != nil {
		args = append(args, "--boot="+strconv.Itoa(*query.Boot))
	}
	if query.Follow {
		args = append(args, "--follow")
	}
	return args, nil
}

// tailWriter keeps the end of what a program writes, however long that runs.
type tailWriter []byte

func (t *tailWriter) Write(text []byte) (int, error) {
	all := append(*t, text...)
	*t = all[max(0, len(all)-maxOutputTail):]
	return len(text), nil
}
