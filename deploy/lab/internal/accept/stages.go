package accept

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

// A stage is a part of a run that has a sandbox to itself.
type stage string

const (
	stageInit      stage = "init"
	stageLabBundle stage = "lab-bundle"
	stageRack      stage = "rack"
)

// A handback is what a stage leaves for the lab outside.
type handback struct {
	Run   *run
	Error string
}

func (r *run) handbackFile() string { return filepath.Join(r.Scratch, string(r.Stage)+".json") }

// inSandbox runs a stage, and takes over what it has learnt.
func (r *run) inSandbox(ctx context.Context, s stage) error {
	r.Stage = s
	runErr := sandbox.RunAs(ctx, r, Command, sandbox.Command)
	encoded, err := os.ReadFile(r.handbackFile())
	if err != nil {
		return errors.Join(runErr, err)
	}
	back := handback{Run: r}
	if err := json.Unmarshal(encoded, &back); err != nil {
		return errors.Join(runErr, err)
	}
	if back.Error != "" {
		return errors.Join(runErr, errors.New(back.Error))
	}
	return runErr
}

// Inside is the half of a run that is in the sandbox.
func Inside(ctx context.Context) error {
	r := new(run)
	box, err := sandbox.Enter(r)
	if err != nil {
		return err
	}
	progress.Start = r.Start
	switch r.Stage {
	case stageInit:
		err = r.askInit(ctx)
	case stageLabBundle:
		err = r.bundleFromLab(ctx, box)
	case stageRack:
		err = r.checkRack(ctx, box)
	default:
		err = fmt.Errorf("no stage is called %q", r.Stage)
	}
	return r.handBack(err)
}

func (r *run) handBack(failure error) error {
	back := handback{Run: r}
	if failure != nil {
		back.Error = failure.Error()
	}
	encoded, err := json.Marshal(back)
	if err != nil {
		return err
	}
	return os.WriteFile(r.handbackFile(), encoded, 0o600)
}
