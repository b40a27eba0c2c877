package install

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// ethernet is ARPHRD_ETHER, as sysfs prints it.
const ethernet = "1"

// usbLinkDrivers serve the link that a BMC offers its host. A few adapters use them too.
var usbLinkDrivers = []string{"cdc_ether", "cdc_eem", "cdc_ncm", "cdc_subset", "rndis_host"}

// listNICs returns the ports under dir, which is /sys/class/net. A machine that
// seems to have none did reach us somehow, so there the fallbacks count: a
// USB adapter, or a link with no device behind it.
func listNICs(dir string) []inventory.NIC {
	var ports, fallbacks []inventory.NIC
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		link := filepath.Join(dir, entry.Name())
		mac, err := inventory.ParseMAC(attribute(link, "address"))
		if err != nil || mac == (inventory.MAC{}) || attribute(link, "type") != ethernet || isVirtual(link) {
			continue
		}
		// A bond lends its address to its members.
		if own, err := inventory.ParseMAC(attribute(link, "bonding_slave/perm_hwaddr")); err == nil {
			mac = own
		}
		nic := inventory.NIC{Name: entry.Name(), MAC: mac, Carrier: attribute(link, "carrier") == "1"}
		driver, err := os.Readlink(filepath.Join(link, "device/driver"))
		if err != nil || slices.Contains(usbLinkDrivers, filepath.Base(driver)) {
			fallbacks = append(fallbacks, nic)
		} else {
			ports = append(ports, nic)
		}
	}
	return collect.Or(ports, fallbacks)
}

// isVirtual knows SR-IOV functions, and all that has a type of its own: bonds, bridges, VLANs, tunnels and radios.
func isVirtual(link string) bool {
	_, err := os.Lstat(filepath.Join(link, "device/physfn"))
	return err == nil || strings.Contains(attribute(link, "uevent"), "DEVTYPE=")
}
