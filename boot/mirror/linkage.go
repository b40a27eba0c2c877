package mirror

import (
	"debug/elf"
	"fmt"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
)

var elfMachines = map[inventory.Arch]elf.Machine{inventory.AMD64: elf.EM_X86_64, inventory.ARM64: elf.EM_AARCH64}

// unfitAsAgent says why the binary at path would not run on a node of arch, or in
// the controllers' image, which holds nothing else. It is empty if the binary would.
func unfitAsAgent(path string, arch inventory.Arch) string {
	var fault string
	binary, err := elf.Open(path)
	if err == nil {
		defer binary.Close()
	}
	switch {
	case err != nil:
		fault = "is not a Linux program"
	case binary.Machine != elfMachines[arch]:
		fault = "is not built for " + string(arch)
	case slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }):
		fault = "is dynamically linked"
	default:
		return ""
	}
	return fmt.Sprintf("%s %s, so it cannot serve as the agent or the controllers; build it with CGO_ENABLED=0 GOOS=linux GOARCH=%s",
		path, fault, arch)
}
