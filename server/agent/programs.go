package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

const maxOutputTail = 3000

// runProgram is the [protocol.Runner] for a real machine.
func runProgram(ctx context.Context, program string, args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	// systemd gives a service none, and a hook that runs `wipefs --backup` would then do nothing.
	command.Env = append(os.Environ(), "HOME=/root")
	command.WaitDelay = 5 * time.Second // A child may keep the pipes open.
	if err := command.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return nil, fmt.Errorf("%s: %w%s", program, err, digest(stdout.String(), stderr.String()))
	}
	return stdout.Bytes(), nil
}

// digest returns the line of output that most likely names the cause, since a
// table of machines shows only that much, and then the output's end.
func digest(stdout, stderr string) string {
	tail := func(output string) string { return strings.TrimSpace(output[max(0, len(output)-maxOutputTail):]) }
	output := tail(stdout + stderr)
	if output == "" {
		return ""
	} else if !strings.Contains(output, "\n") {
		return ": " + output
	}
	return fmt.Sprintf(": %.300s\n%s", causeIn(cmp.Or(tail(stderr), output)), output)
}

func causeIn(output string) string {
	lines := strings.Split(output, "\n")
	cause := lines[len(lines)-1]
	if strings.HasPrefix(lines[0], "mount: ") {
		return lines[0] // The next line only points to dmesg.
	}
	for _, line := range lines {
		if strings.HasPrefix(strings.ToLower(strings.TrimLeft(line, "\t [")), "error") {
			cause = strings.TrimSpace(line)
		}
		// kubeadm follows the check that failed with a line that says only that some did.
		if strings.HasPrefix(strings.TrimSpace(line), "[ERROR ") {
			break
		}
	}
	return cause
}
