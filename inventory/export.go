package inventory

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// Terse returns the rack without the defaults that follow from its other
// fields, so that those can be edited in an export and still take effect.
func (r *Rack) Terse() *Rack {
	terse := r.WithoutInherited()
	if terse.Network.Domain == r.DefaultDomain() {
		terse.Network.Domain = ""
	}
	for i := range terse.Machines {
		if m := &terse.Machines[i]; m.Arch == cmp.Or(r.inheritedArch(m.Groups), AMD64) {
			m.Arch = ""
		}
	}
	return terse
}

// YAML returns a rack file that stands alone, and reads back as the same rack.
func (r *Rack) YAML() ([]byte, error) { return yamldoc.Encode(r.Terse()) }

// Entry returns the machine as an item for the rack file's machines, with its hardware in comments.
func (v MachineView) Entry() ([]byte, error) {
	item, err := yamldoc.Encode([]Machine{v.Machine})
	if err != nil {
		return nil, err
	}
	var entry bytes.Buffer
	for line := range bytes.Lines(item) {
		entry.WriteString("  " + string(line))
	}
	if h := v.Status.Hardware; h != nil {
		// Quoting keeps what the machine said inside its comment.
		fmt.Fprintf(&entry, "    # %q, %.0f GiB\n", cmp.Or(strings.TrimSpace(h.Vendor+" "+h.Product), "unknown model"),
			float64(h.MemoryBytes)/(1<<30))
		for _, addr := range h.BMCAddresses {
			fmt.Fprintf(&entry, "    # its BMC is at %q\n", addr)
		}
		for _, nic := range h.NICs {
			if nic.SwitchPort != "" {
				fmt.Fprintf(&entry, "    # %s is cabled to %q\n", nic.MAC, nic.SwitchPort)
			}
		}
		for _, disk := range h.Disks {
			fmt.Fprintf(&entry, "    # disk: {serial: %q} is %q, holding %q\n", disk.Serial, disk, cmp.Or(disk.Contents, "nothing"))
		}
	}
	return entry.Bytes(), nil
}
