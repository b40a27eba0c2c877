package machine

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestSumFollowsTheBytesAndNotTheHoles(t *testing.T) {
	sum := func(offset int64, value byte) string {
		path := filepath.Join(t.TempDir(), "disk")
		if err := createDisk(path, diskSize); err != nil {
			t.Fatal(err)
		}
		disk, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			t.Fatal(err)
		}
		_, writeErr := disk.WriteAt([]byte{value}, offset)
		sum, err := Sum(path)
		if err := errors.Join(writeErr, err, disk.Close()); err != nil {
			t.Fatal(err)
		}
		return sum
	}
	if sum(0, 0) != sum(1<<30, 0) {
		t.Error("two disks of zeros differ")
	}
	if sums := map[string]bool{sum(0, 0): true, sum(0, 1): true, sum(0, 2): true, sum(1<<30, 1): true, sum(diskSize-1, 1): true}; len(sums) != 5 {
		t.Errorf("five different disks have %d sums", len(sums))
	}
}
