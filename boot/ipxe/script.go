package ipxe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// EntryPath is where [Entry] is served.
const EntryPath = "/boot.ipxe"

// Entry is the script that DHCP points at. It asks for the machine's own script
// by the NIC that booted (netX, which net0 may not be), until it gets one.
// --replace keeps a boot that starts over from piling scripts up in memory.
func Entry(base string) string {
	return `#!ipxe
isset ${pilotlight-nic} || set pilotlight-nic ${netX/ifname}
:ask
chain --replace --autofree ` + base + `/ipxe/${netX/mac:hexhyp} ||
chain --replace --autofree ` + base + `/unlisted/${netX/mac:hexhyp}?arch=${buildarch} ||
sleep 5
` + renew + `goto ask
`
}

// renew names the NIC, because a bare "dhcp" starts from net0 and may settle on
// another network. Settings outlive the script that made them.
const renew = "dhcp ${pilotlight-nic} ||\n"

// Live boots Flatcar into RAM. On any failure it starts over.
func Live(base string, m inventory.Machine, boot inventory.Boot, payload inventory.Payload, ignitionURL string) string {
	arguments := slices.Concat([]string{
		// UEFI finds the initrd by the name that iPXE gave it: the URL's last part.
		"initrd=" + payload.Initrd.Name,
		// Without this, Flatcar does not run Ignition.
		"flatcar.first_boot=1",
		"ignition.config.url=" + ignitionURL,
	}, platformArguments(m.Arch, boot.Console), strings.Fields(strings.Join(boot.KernelArguments, " ")))

	return `#!ipxe
echo Pilotlight: booting ` + m.Name + ` into RAM
kernel ` + base + payload.Kernel.URLPath() + ` ` + strings.Join(arguments, " ") + ` || goto again
initrd ` + base + payload.Initrd.URLPath() + ` || goto again
boot ||
:again
imgfree
` + askAgain(base)
}

// platformArguments default to those that Flatcar's own boot loader passes.
func platformArguments(arch inventory.Arch, consoles []string) (arguments []string) {
	defaults := []string{"ttyS0,115200n8", "tty0"}
	if arch == inventory.ARM64 {
		arguments, defaults = []string{"acpi=force"}, []string{"ttyAMA0,115200n8"}
	}
	for _, console := range collect.Or(consoles, defaults) {
		arguments = append(arguments, "console="+console)
	}
	return arguments
}

// Disk hands an installed machine to its disk. The exit status is always 1,
// because some UEFI takes success as the end of the boot order and opens its
// setup menu. Some BIOSes never try the next device, so they are sent to it.
func Disk(name string, way inventory.DiskBoot) string {
	const sanboot = "sanboot --no-describe --drive 0x80 || exit 1\n"
	script := "#!ipxe\necho Pilotlight: " + name + " is installed, booting from disk\n"
	switch way {
	case inventory.DiskBootExit:
		return script + "exit 1\n"
	case inventory.DiskBootSAN:
		return script + sanboot
	}
	return script + "iseq ${platform} efi && exit 1 ||\n" + sanboot
}

// Unlisted sends a machine that is none of ours on through its boot order.
func Unlisted(mac inventory.MAC) string {
	return "#!ipxe\necho Pilotlight: " + mac.String() + " is not in the rack file\nexit 1\n"
}

// Wait shows a reason on the console, and asks again.
func Wait(base, reason string) string {
	return fmt.Sprintf("#!ipxe\necho Pilotlight: %s\n%s", plainText(reason), askAgain(base))
}

// askAgain goes back to the entry script. If that fails too, the link may have
// dropped or the lease run out, so it asks DHCP again.
func askAgain(base string) string {
	return ":ask\nsleep 5\nchain --replace --autofree " + base + EntryPath + " ||\n" + renew + "goto ask\n"
}

// plainText removes all that iPXE's shell would act on, since it has no quoting.
func plainText(text string) string {
	kept := strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || strings.ContainsRune(`$|&#\`, r) {
			return ' '
		}
		return r
	}, strings.ReplaceAll(text, ";", ","))
	return strings.Join(strings.Fields(kept), " ")
}
