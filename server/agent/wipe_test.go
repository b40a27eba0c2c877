package agent

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

func TestAnInstalledSystemNeverWipes(t *testing.T) {
	var installed agent
	if err := installed.dispatch(t.Context(), protocol.Step{Kind: protocol.Wipe}); err == nil || !strings.Contains(err.Error(), "knows no step") {
		t.Errorf("got %v", err)
	}
}

func TestAWipeOutlastsItsStep(t *testing.T) {
	disk := inventory.Disk{Path: filepath.Join(t.TempDir(), "disk"), Serial: "A", SizeBytes: 1 << 20}
	if err := os.WriteFile(disk.Path, make([]byte, disk.SizeBytes), 0o600); err != nil {
		t.Fatal(err)
	}
	firstStep, endFirstStep := context.WithCancel(t.Context())
	defer endFirstStep()
	driveAnswers := make(chan struct{})
	a := agent{log: slog.New(slog.DiscardHandler), report: protocol.Report{Live: true}}
	a.Run = func(ctx context.Context, program string, _ ...string) ([]byte, error) {
		switch program {
		case "lsblk":
			const list = `{"blockdevices": [{"name": %q, "type": "disk", "size": %d, "tran": "nvme", "serial": "A"}]}`
			return fmt.Appendf(nil, list, disk.Path, disk.SizeBytes), nil
		case "nvme":
			endFirstStep()
			if <-driveAnswers; ctx.Err() != nil {
				t.Error("the erase has ended with its step")
			}
		}
		return nil, nil
	}
	step := protocol.Step{Kind: protocol.Wipe, Wipe: protocol.WipeStep{Disks: []inventory.DiskWipe{{Disk: disk}}}}
	a.perform(firstStep, step)
	if a.inspect(t.Context()); !a.wiping() || a.report.Result.Error != "" || a.report.Hardware != nil {
		t.Errorf("while the drive is busy, the report is %+v", a.report)
	}
	close(driveAnswers)
	for a.wiping() {
		a.perform(t.Context(), step)
	}
	if a.inspect(t.Context()); a.report.Hardware == nil || a.report.Wiped[0].Method != inventory.WipeZeros {
		t.Errorf("afterwards, the report is %+v", a.report)
	}
}
