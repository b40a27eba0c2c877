package ipxe

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

const base = "http://192.0.2.1:8080"

var payload = inventory.Payload{Kernel: inventory.Asset{Name: "vmlinuz"}, Initrd: inventory.Asset{Name: "image.cpio.gz"}}

// command returns the words of the script's first line that starts with name, up to any "||".
func command(script, name string) []string {
	for line := range strings.Lines(script) {
		line, _, _ = strings.Cut(line, "||")
		if words := strings.Fields(line); len(words) > 0 && words[0] == name {
			return words[1:]
		}
	}
	return nil
}

func TestKernelArguments(t *testing.T) {
	const ours = "initrd=image.cpio.gz flatcar.first_boot=1 ignition.config.url=URL "
	custom := inventory.Boot{Console: []string{"tty0", "ttyS1,57600"}, KernelArguments: []string{"quiet\n nomodeset", "a=b"}}
	for _, tc := range []struct {
		arch inventory.Arch
		boot inventory.Boot
		want string
	}{
		{inventory.AMD64, inventory.Boot{}, "console=ttyS0,115200n8 console=tty0"},
		{inventory.ARM64, inventory.Boot{}, "acpi=force console=ttyAMA0,115200n8"},
		{inventory.AMD64, custom, "console=tty0 console=ttyS1,57600 quiet nomodeset a=b"},
	} {
		script := Live(base, inventory.Machine{Name: "m1", Settings: inventory.Settings{Arch: tc.arch}}, tc.boot, payload, "URL")
		kernel := command(script, "kernel")
		if got := strings.Join(kernel[1:], " "); got != ours+tc.want {
			t.Errorf("got  %s\nwant %s", got, ours+tc.want)
		}
		if loaded := path.Base(command(script, "initrd")[0]); !slices.Contains(kernel, "initrd="+loaded) {
			t.Errorf("UEFI would not find %s", loaded)
		}
	}
}

func TestTheScriptIsAskedForByTheNICThatBooted(t *testing.T) {
	if got := command(Entry(base), "chain"); !slices.Contains(got, base+"/ipxe/${netX/mac:hexhyp}") {
		t.Errorf("got %q", got)
	}
}

// iPXE ends a script at the first command that fails without a "||" after it.
func TestEveryStepIsRetried(t *testing.T) {
	for _, script := range []string{Entry(base), Wait(base, "reason"), Live(base, inventory.Machine{}, inventory.Boot{}, payload, "URL")} {
		lines := strings.Split(strings.TrimSpace(script), "\n")
		for _, line := range lines {
			if canFail := []string{"chain", "dhcp", "kernel", "initrd", "boot"}; slices.Contains(canFail, strings.Fields(line)[0]) &&
				!strings.Contains(line, " ||") {
				t.Errorf("%q is not retried", line)
			}
		}
		if lines[len(lines)-1] != "goto ask" || !slices.Contains(lines, ":ask") || !slices.Contains(lines, "dhcp ${pilotlight-nic} ||") {
			t.Errorf("this does not start over from DHCP:\n%s", script)
		}
	}
}

func TestWaysToTheDisk(t *testing.T) {
	const sanboot = "sanboot --no-describe --drive 0x80 || exit 1\n"
	for way, want := range map[inventory.DiskBoot]string{
		"":                     "iseq ${platform} efi && exit 1 ||\n" + sanboot,
		inventory.DiskBootExit: "exit 1\n",
		inventory.DiskBootSAN:  sanboot,
	} {
		if _, got, _ := strings.Cut(Disk("m1", way), "disk\n"); got != want {
			t.Errorf("%q: got %q", way, got)
		}
	}
}

func TestAReasonStaysText(t *testing.T) {
	script := Wait(base, "a || shell\nreboot && ${uuid} ; # b\\")
	if line := strings.Split(script, "\n")[1]; line != "echo Pilotlight: a shell reboot {uuid} , b" {
		t.Errorf("got %q", line)
	}
}
