package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// write begins an epoch with those records, and returns the file's content.
func write(t *testing.T, path, epoch string, records ...string) []byte {
	j, _, err := Open(path, Closed)
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	j.Restart(epoch)
	for _, record := range records {
		err = errors.Join(err, j.Append([]byte(record)))
	}
	if !errors.Is(j.Append(make([]byte, recordBytes)), ErrFull) {
		t.Error("a record larger than the journal was taken")
	}
	content, readErr := os.ReadFile(path)
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	return content
}

func expect(t *testing.T, what string, content []byte, epoch, want string) {
	t.Helper()
	if got := fmt.Sprintf("%s", parse(content, false, epoch)); got != want {
		t.Errorf("%s: got %s, want %s", what, got, want)
	}
}

func TestOnlyWholeRecordsOfTheEpochAreRead(t *testing.T) {
	path, first, second := filepath.Join(t.TempDir(), "journal"), NewEpoch(), NewEpoch()
	expect(t, "a new file", write(t, path, first), first, "{[] }")
	content := write(t, path, first, "one", "two", "six")
	expect(t, "written", content, first, "{[one two six] }")
	expect(t, "restarted", content, second, "{[] }")
	expect(t, "closed", content[:5], Closed, "{[] }")
	content = write(t, path, second, "ten", "red")
	expect(t, "overwritten", content, second, "{[ten red] }")
	expect(t, "cut", content[:2*headerBytes+5], second, "{[ten] cut short}")
}

func TestEveryFlippedBitInUseIsNoticed(t *testing.T) {
	epoch := NewEpoch()
	content := write(t, filepath.Join(t.TempDir(), "journal"), epoch, "one", "two")
	for _, part := range [][]byte{content[:2*(headerBytes+3)], content[recordBytes:]} {
		for bit := range 8 * len(part) {
			if part[bit/8] ^= 1 << (bit % 8); parse(content, false, epoch).Damage == "" {
				t.Errorf("bit %d of %d bytes went unnoticed", bit, len(part))
			}
			part[bit/8] ^= 1 << (bit % 8)
		}
	}
}

func TestAKillDuringAnAppendIsNoDamage(t *testing.T) {
	path, epoch := filepath.Join(t.TempDir(), "journal"), NewEpoch()
	before, after := write(t, path, epoch, "one"), write(t, path, epoch, "one", "two")
	for written := range 2 * (headerBytes + 3) {
		copy(before, after[:written])
		expect(t, fmt.Sprint(written, " bytes"), before, epoch, "{[one] }")
	}
	copy(before, after[:recordBytes])
	expect(t, "all but the trailer", before, epoch, "{[one two] }")
}

func TestAJournalWithoutATrailerIsRead(t *testing.T) {
	const epoch = "OFTHEFIRSTRELEASE"
	path := filepath.Join(t.TempDir(), "journal")
	content := write(t, path, epoch, "one", "two", "six")[:recordBytes]
	expect(t, "a flipped bit", bytes.Replace(content, []byte("two"), []byte("twn"), 1), epoch, "{[one] damaged}")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	for range 2 { // The first Open adds a trailer.
		j, contents, err := Open(path, epoch)
		if got := fmt.Sprintf("%s", contents); err != nil || got != "{[one two six] }" {
			t.Fatalf("got %s and %v", got, err)
		}
		j.Close()
	}
}
