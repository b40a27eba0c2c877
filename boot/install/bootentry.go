package install

import (
	"context"
	"errors"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const bootEntryLabel = "Flatcar (Pilotlight)"

var (
	bootCurrent = regexp.MustCompile(`(?m)^BootCurrent: (\w+)`)
	bootOrder   = regexp.MustCompile(`(?m)^BootOrder: (\S+)`)
	ourEntries  = regexp.MustCompile(`(?m)^Boot(\w{4})\*? +` + regexp.QuoteMeta(bootEntryLabel))
)

// addBootEntry tells UEFI of the disk, without displacing a network boot that the operator has put first.
func addBootEntry(ctx context.Context, run protocol.Runner, disk string) error {
	listing, err := run(ctx, "efibootmgr")
	if err != nil {
		return err
	}
	for _, earlier := range ourEntries.FindAllSubmatch(listing, -1) {
		if _, err := run(ctx, "efibootmgr", "--delete-bootnum", "--bootnum", string(earlier[1])); err != nil {
			return err
		}
	}
	loader := `\efi\boot\bootx64.efi`
	if runtime.GOARCH == "arm64" {
		loader = `\efi\boot\bootaa64.efi`
	}
	listing, err = run(ctx, "efibootmgr", "--create", "--disk", disk, "--part", "1", "--loader", loader, "--label", bootEntryLabel)
	if err != nil {
		return err
	}

	// The new entry is first now. If the one that booted us was, it stays so.
	current, listed := bootCurrent.FindSubmatch(listing), bootOrder.FindSubmatch(listing)
	if listed == nil {
		return errors.New("the firmware has no boot order")
	}
	order := strings.Split(string(listed[1]), ",")
	if current == nil || slices.Index(order, string(current[1])) != 1 {
		return nil
	}
	order[0], order[1] = order[1], order[0]
	_, err = run(ctx, "efibootmgr", "--bootorder", strings.Join(order, ","))
	return err
}
