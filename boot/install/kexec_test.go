package install

import (
	"strings"
	"testing"
)

func TestTheCommandLineHasTheKernelsHashAndOnlyTheLiveSystemsConsoles(t *testing.T) {
	const live = "initrd=x flatcar.first_boot=1 ignition.config.url=http://a/?ticket=secret console=ttyS1,9600 console=tty0 acpi=force\n"
	hash := strings.Repeat("3f", 32)
	for arch, offset := range map[string]int{"amd64": 64, "arm64": 512} {
		header := make([]byte, 1024)
		if _, err := commandLine(header, arch, live); err == nil {
			t.Errorf("%s: a kernel with no hash would be started", arch)
		}
		copy(header[offset:], hash)
		if _, err := commandLine(header[:offset+32], arch, live); err == nil {
			t.Errorf("%s: a kernel that is cut short would be started", arch)
		}
		got, err := commandLine(header, arch, live)
		const end = " flatcar.first_boot=detected console=ttyS1,9600 console=tty0 acpi=force"
		if err != nil || !strings.Contains(got, " verity.usrhash="+hash+" ") || !strings.HasSuffix(got, end) {
			t.Errorf("%s: got %q, %v", arch, got, err)
		}
	}
}
