package extents

import (
	"compress/bzip2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

const (
	mib          = 1 << 20
	flatcarBytes = 8_455_716_864
)

// flatcarData is where release 4593 has data. Its kernel and /usr are compressed, so noise stands for them.
var flatcarData = []span{
	{0, 17 << 10}, {2 * mib, 62 * mib}, {1026 * mib, mib / 2}, // The partition table, EFI-SYSTEM and BIOS-BOOT
	{1028 * mib, 400 * mib}, {3060 * mib, 16 * mib}, // USR-A and its hashes
	{5124 * mib, mib}, {6276 * mib, 4 * mib}, {flatcarBytes - 17<<10, 17 << 10}, // OEM, ROOT and the table's backup
}

func shell(b *testing.B, script string, args ...string) string {
	output, err := exec.Command("bash", append([]string{"-eo", "pipefail", "-c", script, "bash"}, args...)...).CombinedOutput()
	if err != nil {
		b.Fatalf("%s: %v: %s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// cpuOf returns the seconds that this process and its children spend on work.
func cpuOf(work func()) float64 {
	spent := func() (sum time.Duration) {
		for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
			var usage syscall.Rusage
			_ = syscall.Getrusage(who, &usage)
			sum += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
		return sum
	}
	before := spent()
	work()
	return (spent() - before).Seconds()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkWrite sets an image's write to a loop device beside the pipeline of flatcar-install. It needs root, lbzip2 and 10 GB.
func BenchmarkWrite(b *testing.B) {
	dir := b.TempDir()
	raw, packed := filepath.Join(dir, "image"), filepath.Join(dir, "extents")
	must(b, fileutil.Replace(raw, 0o600, func(file *os.File) (err error) {
		for i, s := range flatcarData {
			if _, err = file.WriteAt(noise(byte(i), int(s.length)), s.start); err != nil {
				break
			}
		}
		return err
	}))
	device := shell(b, `lbzip2 --keep "$1" && truncate --size=9G "$2" && losetup --find --show "$2"`, raw, filepath.Join(dir, "disk"))
	defer shell(b, `losetup --detach "$1"`, device)
	compressed, err := os.Open(raw + ".bz2")
	must(b, err)
	defer compressed.Close()
	once := cpuOf(func() {
		must(b, fileutil.Replace(packed, 0o600, func(file *os.File) error { return Pack(file, bzip2.NewReader(compressed)) }))
	})

	var ours, theirs, ratios []float64
	for b.Loop() {
		peer := cpuOf(func() {
			shell(b, `lbzip2 -cd "$1" | dd bs=1M conv=nocreat,fsync of="$2" status=none`, compressed.Name(), device)
		})
		own := cpuOf(func() {
			disk, err := os.OpenFile(device, os.O_RDWR|os.O_EXCL, 0)
			must(b, err)
			defer disk.Close()
			must(b, open(b, packed).Write(b.Context(), disk))
		})
		ours, theirs, ratios = append(ours, own), append(theirs, peer), append(ratios, own/peer)
	}
	shell(b, `cmp --bytes="$(stat --format=%s "$1")" "$1" "$2"`, raw, device)
	for unit, value := range map[string]float64{"cpu-s": median(ours), "peer-cpu-s": median(theirs), "x": median(ratios), "unpack-cpu-s": once} {
		b.ReportMetric(value, unit)
	}
	if median(ratios) > 0.1 {
		b.Errorf("it takes %.2fx the peer's CPU time, and the target is 0.1x", median(ratios))
	}
}
