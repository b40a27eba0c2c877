// Package ipxe names the iPXE binaries and writes the scripts that they run.
package ipxe

import "github.com/pilotlight/pilotlight/inventory"

// Loader is the file name under which firmware fetches an iPXE binary.
type Loader string

// One loader for each kind of firmware.
const (
	BIOS      Loader = "undionly.kpxe"
	UEFIAMD64 Loader = "snponly.efi"
	UEFIARM64 Loader = "snponly-arm64.efi"
)

// URLPath is where UEFI HTTP Boot finds the loader.
func (l Loader) URLPath() string { return "/loaders/" + string(l) }

// LoadersFor lists the loaders that machines of an architecture may ask for.
func LoadersFor(arch inventory.Arch) []Loader {
	if arch == inventory.ARM64 {
		return []Loader{UEFIARM64}
	}
	return []Loader{UEFIAMD64, BIOS}
}
