package sysext

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/squashfs"
)

func TestAMalformedImageCostsItsReaderNoMemory(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const target = "/proc/self/.." // The library wants it to exist.
	raw, err := os.Create(filepath.Join(t.TempDir(), "image.raw"))
	check(err)
	defer raw.Close()
	tree, err := squashfs.Create(file.New(raw, false), 0, 0, 0)
	check(err)
	defer tree.Close()
	t.Chdir(tree.Workspace()) // The library reads links from there.
	dir := filepath.Join(tree.Workspace(), releaseDir)
	check(errors.Join(
		os.MkdirAll(dir, 0o755),
		os.WriteFile(filepath.Join(dir, releasePrefix+"alpha"), []byte("ID=_any\n"), 0o644),
		os.Symlink(target, filepath.Join(tree.Workspace(), "link")),
		tree.Finalize(squashfs.FinalizeOptions{NoCompressInodes: true}),
	))
	content, err := os.ReadFile(raw.Name())
	check(err)
	image, err := ReadSquashfs(raw)
	if check(err); !image.has("link") || image.Releases["alpha"].ID != anyValue {
		t.Fatalf("the sound image is read as %+v", image)
	}

	// The length of a link's target stands just before it.
	_, err = raw.WriteAt(binary.LittleEndian.AppendUint32(nil, math.MaxInt32), int64(bytes.Index(content, []byte(target))-4))
	check(err)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = ReadSquashfs(raw)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 16<<20 {
		t.Errorf("%d MiB were allocated, and the error is %v", allocated>>20, err)
	}
}
