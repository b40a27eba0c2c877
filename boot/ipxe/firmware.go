package ipxe

import "github.com/pilotlight/pilotlight/inventory"

// Firmware is a kind of network boot client, and the loader that it can run.
type Firmware struct {
	// Code is IANA's architecture type, which it sends as DHCP option 93 (RFC 4578).
	Code   int
	Name   string
	Arch   inventory.Arch
	Loader Loader
	// HTTP firmware takes a URL, and only from an offer that says HTTPClient in option 60.
	HTTP bool
}

// Firmwares lists all that can be booted. Most x86-64 UEFI says 7, some 9.
var Firmwares = []Firmware{
	{Code: 0, Name: "BIOS PXE", Arch: inventory.AMD64, Loader: BIOS},
	{Code: 7, Name: "x86-64 UEFI PXE", Arch: inventory.AMD64, Loader: UEFIAMD64},
	{Code: 9, Name: "x86-64 UEFI PXE", Arch: inventory.AMD64, Loader: UEFIAMD64},
	{Code: 11, Name: "arm64 UEFI PXE", Arch: inventory.ARM64, Loader: UEFIARM64},
	{Code: 16, Name: "x86-64 UEFI HTTP Boot", Arch: inventory.AMD64, Loader: UEFIAMD64, HTTP: true},
	{Code: 19, Name: "arm64 UEFI HTTP Boot", Arch: inventory.ARM64, Loader: UEFIARM64, HTTP: true},
}

// BootFile is the loader as DHCP names it to this firmware: a TFTP file, or a URL below base.
func (f Firmware) BootFile(base string) string {
	if f.HTTP {
		return base + f.Loader.URLPath()
	}
	return string(f.Loader)
}
