package extents

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// sample has a partition table, data that follows it at once, a gap, and more data.
func sample() []byte {
	raw := make([]byte, 40*blockBytes)
	copy(raw, noise(1, 3*blockBytes))
	copy(raw[30*blockBytes:], noise(2, blockBytes))
	return raw
}

func pack(t *testing.T, raw []byte) string {
	var packed bytes.Buffer
	must(t, Pack(&packed, bytes.NewReader(raw)))
	return save(t, packed.Bytes())
}

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func open(t testing.TB, path string) *Image {
	image, err := Open(path)
	must(t, err)
	t.Cleanup(func() { _ = image.Close() })
	return image
}

func newDisk(t *testing.T, content []byte) *os.File {
	disk, err := os.OpenFile(save(t, nil), os.O_RDWR, 0)
	must(t, err)
	t.Cleanup(func() { _ = disk.Close() })
	if err := zero(t.Context(), disk, span{0, 1}); errors.Is(err, unix.EOPNOTSUPP) && os.Getenv("CI") == "" {
		t.Skip("TMPDIR is on a file system that cannot zero a range, as a disk can")
	}
	_, err = disk.Write(content)
	must(t, err)
	return disk
}

func contents(t *testing.T, disk *os.File) []byte {
	content, err := os.ReadFile(disk.Name())
	must(t, err)
	return content
}

func TestADiskEndsAsIfItsTailWereClearedAndTheWholeImageCopied(t *testing.T) {
	const sector = 512
	for seed := range byte(40) {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		raw := make([]byte, sector*(1+random.IntN(4000)))
		for range random.IntN(6) {
			copy(raw[random.IntN(len(raw)):], noise(seed, 1<<random.IntN(19)))
		}
		want := noise(^seed, len(raw)+sector*random.IntN(3)*random.IntN(2000))
		disk := newDisk(t, want)
		clear(want[max(0, len(want)-tailBytes):])
		copy(want, raw)

		must(t, open(t, pack(t, raw)).Write(t.Context(), disk))
		if !bytes.Equal(contents(t, disk), want) {
			t.Errorf("seed %d: the disk differs", seed)
		}
	}
}

func TestZerosTakeNoRoom(t *testing.T) {
	info, err := os.Stat(pack(t, sample()))
	if must(t, err); info.Size() > 4*blockBytes+1024 {
		t.Errorf("four blocks of data take %d bytes", info.Size())
	}
}

func TestAnImageThatIsCutShortOrEmptyIsNotPacked(t *testing.T) {
	cut := io.MultiReader(bytes.NewReader(noise(1, 1000)), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := Pack(io.Discard, cut); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("cut short: got %v", err)
	}
	if err := Pack(io.Discard, strings.NewReader("")); err == nil {
		t.Error("an empty image is packed")
	}
}

func TestAWriteThatFailsLeavesNoPartitionTable(t *testing.T) {
	path := pack(t, sample())
	packed, err := os.ReadFile(path)
	must(t, err)
	packed[len(packed)-blockBytes/2] ^= 1
	disk := newDisk(t, noise(3, len(sample())))
	if err := open(t, save(t, packed)).Write(t.Context(), disk); !errors.Is(err, zip.ErrChecksum) {
		t.Errorf("got %v", err)
	}
	if !bytes.HasPrefix(contents(t, disk), zeroBlock[:]) {
		t.Error("the disk has a partition table, old or new")
	}
}

func TestADiskIsUntouchedIfItIsTooSmallOrTheWriteIsCalledOff(t *testing.T) {
	image := open(t, pack(t, sample()))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for want, tc := range map[string]struct {
		ctx  context.Context
		size int
	}{"name a larger disk": {t.Context(), len(sample()) - 512}, "canceled": {ended, len(sample())}} {
		disk := newDisk(t, noise(3, tc.size))
		err := image.Write(tc.ctx, disk)
		if err == nil || !strings.Contains(err.Error(), want) || !bytes.Equal(contents(t, disk), noise(3, tc.size)) {
			t.Errorf("got %v, want %q and the disk as it was", err, want)
		}
	}
}

func TestReadingBackFindsWhatADriveHasLost(t *testing.T) {
	image := open(t, pack(t, sample()))
	for name, offset := range map[string]int{"the table": 0, "data": 31*blockBytes - 1, "a gap": 3 * blockBytes, "the last gap": 31 * blockBytes} {
		held := sample()
		held[offset] ^= 1
		if err := image.readBack(t.Context(), newDisk(t, held)); err == nil || !strings.Contains(err.Error(), "does not give back") {
			t.Errorf("a wrong bit in %s: got %v", name, err)
		}
	}
}

func TestATableThatDoesNotDescribeOneImageIsRefused(t *testing.T) {
	for name, tc := range map[string]struct{ size, offsets string }{
		"no size":           {"", "0"},
		"no extent":         {"100", ""},
		"no first block":    {"100", "10"},
		"an overlap":        {"100", "0 3"},
		"one past the end":  {"100", "0 97"},
		"one far past it":   {"100", "0 9223372036854775807"},
		"a name for offset": {"100", "0 ten"},
	} {
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		for offset := range strings.FieldsSeq(tc.offsets) {
			member, err := archive.Create(offset)
			must(t, err)
			_, _ = io.WriteString(member, "data")
		}
		must(t, errors.Join(archive.SetComment(tc.size), archive.Close()))
		if _, err := Open(save(t, packed.Bytes())); err == nil || !strings.Contains(err.Error(), "is damaged") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
