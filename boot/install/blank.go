package install

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// Reading a whole disk takes hours, so blankness is judged from both ends,
// where formats keep their labels, and from samples spread between them.
const (
	endBytes    = 8 << 20
	sampleBytes = 64 << 10
	samples     = 256
)

// contentsOf says what a disk holds, or returns "" if it is blank. It errs on
// the safe side: a disk that cannot be read is not blank, and may well be formatted.
func contentsOf(ctx context.Context, run protocol.Runner, path string, size int64) (contents string, formatted bool) {
	signatures, err := signaturesOn(ctx, run, path)
	if err != nil {
		return "something that cannot be read: " + err.Error(), true
	}
	if len(signatures) > 0 {
		return "data (" + strings.Join(signatures, ", ") + ")", true
	}

	disk, err := os.Open(path)
	if err != nil {
		return "something that cannot be read: " + err.Error(), true
	}
	defer disk.Close()
	switch erased, err := looksErased(disk, size); {
	case err != nil:
		return "something that cannot be read: " + err.Error(), true
	case !erased:
		return "data in no known format", false
	}
	return "", false
}

// signaturesOn lists the partition tables, file systems and RAID labels on a disk.
func signaturesOn(ctx context.Context, run protocol.Runner, path string) ([]string, error) {
	output, err := run(ctx, "wipefs", "--no-act", "--json", path)
	if err != nil || len(bytes.TrimSpace(output)) == 0 {
		return nil, err
	}
	type signature struct {
		Type string `json:"type"`
	}
	var found struct {
		Signatures []signature `json:"signatures"`
	}
	if err := json.Unmarshal(output, &found); err != nil {
		return nil, fmt.Errorf("wipefs's output: %w", err)
	}
	return collect.Unique(collect.Map(found.Signatures, func(s signature) string { return s.Type })), nil
}

func looksErased(disk io.ReaderAt, size int64) (bool, error) {
	var offsets []int64
	for offset := int64(0); offset < min(endBytes, size); offset += sampleBytes {
		offsets = append(offsets, offset, max(0, size-offset-sampleBytes))
	}
	for i := range int64(samples) {
		offsets = append(offsets, size/samples*i&^(sampleBytes-1))
	}
	slices.Sort(offsets)

	buffer := make([]byte, sampleBytes)
	for _, offset := range offsets {
		sample := buffer[:min(sampleBytes, size-offset)]
		if _, err := disk.ReadAt(sample, offset); err != nil {
			return false, err
		}
		// Erased flash may read as all ones.
		if bytes.Count(sample, []byte{0}) != len(sample) && bytes.Count(sample, []byte{0xff}) != len(sample) {
			return false, nil
		}
	}
	return true, nil
}
