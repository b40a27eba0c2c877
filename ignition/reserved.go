package ignition

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const unitDir = "/etc/systemd/system/"

// reservation is what a snippet must leave alone on one machine.
type reservation struct {
	// written lists our part of the config, and staged what the agent puts on the disk before Ignition runs.
	written, staged []string
	// diskNames are the known paths of the install disk.
	diskNames []string
	// sysexts names those that are staged.
	sysexts []string
}

// Reserved lists the paths that the node's config writes on our behalf, but for its network's.
func Reserved(n Node) (paths []string) {
	c := own(n)
	eachNode(c.Config, func(_ string, node types.Node, _ entryKind) { paths = append(paths, node.Path) })
	for _, u := range c.Systemd.Units {
		if u.Contents != nil {
			paths = append(paths, unitDir+u.Name)
		}
		for _, dropIn := range u.Dropins {
			paths = append(paths, unitDir+u.Name+".d/"+dropIn.Name)
		}
	}
	return paths
}

func reservationOf(n Node) reservation {
	t := reservationOfStep(protocol.InstallStep{Reserved: Reserved(n), Disk: n.Disk, Sysexts: n.Sysexts})
	t.diskNames = append(t.diskNames, namesOf(n.Machine.Disk)...)
	return t
}

func reservationOfStep(step protocol.InstallStep) reservation {
	t := reservation{
		written: step.Reserved, staged: []string{inventory.AgentPath, inventory.AgentStateDir, path.Dir(inventory.AgentConfigPath)},
	}
	for _, sysext := range step.Sysexts {
		t.staged, t.sysexts = append(t.staged, sysext.Dir()), append(t.sysexts, sysext.Extension)
	}
	if step.Disk.Path != "" {
		t.diskNames = append([]string{step.Disk.Path}, step.Disk.Links...)
	}
	return t
}

// namesOf returns the paths that follow from a selector, before the disk has been seen.
func namesOf(disk inventory.DiskSelector) (names []string) {
	if disk.Path != "" {
		names = append(names, disk.Path)
	}
	if disk.WWN != "" {
		names = append(names, "/dev/disk/by-id/wwn-0x"+strings.TrimPrefix(strings.ToLower(disk.WWN), "0x"))
	}
	return names
}

var partitionSuffix = regexp.MustCompile(`^(?:p|-part)?(\d+)$`)

// partitionOf says whether device is the install disk, for which it returns 0, or a partition of it.
func (t reservation) partitionOf(device string) (number int, onDisk bool) {
	for _, name := range t.diskNames {
		suffix, ok := strings.CutPrefix(device, name)
		// Partitions have a "p" only after a digit: /dev/nvme0n11 is not on /dev/nvme0n1, nor /dev/sdap1 on /dev/sda.
		numbered := isDigit(name[len(name)-1])
		otherDisk := suffix != "" && (numbered && isDigit(suffix[0]) || !numbered && suffix[0] == 'p')
		if match := partitionSuffix.FindStringSubmatch(suffix); ok && !otherDisk && match != nil {
			number, _ = strconv.Atoi(match[1])
			return number, true
		} else if ok && suffix == "" {
			return 0, true
		}
	}
	return 0, false
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// check returns the clashes that are more than warnings, as an error.
func (t reservation) check(c types.Config) error {
	if problems := slices.DeleteFunc(t.clashes(c), func(p inventory.Problem) bool { return p.Warning }); len(problems) > 0 {
		return errors.New("a snippet cannot be used: " + problems.Error())
	}
	return nil
}
