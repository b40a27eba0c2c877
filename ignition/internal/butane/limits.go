package butane

import (
	"encoding/json"
	"fmt"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

const (
	maxInput = 8 << 20
	// maxOutput bounds both the Ignition config and what goes into it: the text
	// with its aliases expanded, and the included files.
	maxOutput = 24 << 20
	// A tree, and each of its entries, counts for as many values as it costs to read.
	valuesOfTree, valuesOfTreeEntry = 100, 5
	maxEntries                      = 20_000
	// maxLinkChecks bounds Ignition's validator, which compares every link with
	// every file, directory and link.
	maxLinkChecks = 2_000_000
	// maxPartitions is all that a GPT usually has room for. The validator compares each with every other.
	maxPartitions = 128
)

// Limit is for one config, in Butane or Ignition, with its aliases expanded and all that it includes.
var Limit = yamldoc.Size{Values: 100_000, Bytes: maxOutput}

const sizeAdvice = `serve large files over HTTP and name them with "source"`

// spend counts what the config includes, and reports whether to go on.
func (t *translator) spend(size yamldoc.Size, at *origin) bool {
	if t.exhausted {
		return false
	}
	t.spent = t.spent.Plus(size)
	if excess := t.spent.Excess(Limit); excess != "" {
		t.errorf(at, "the config, with its aliases and local files, has %s; %s", excess, sizeAdvice)
		t.exhausted = true
	}
	return !t.exhausted
}

// CheckIgnition says why JSON is too costly for Ignition's parser, if it is. It leaves other faults to that.
func CheckIgnition(text []byte) error {
	if excess := yamldoc.SizeOfJSON(text).Excess(Limit); excess != "" {
		return fmt.Errorf("the Ignition config has %s; %s", excess, sizeAdvice)
	}
	var config types.Config
	_ = json.Unmarshal(text, &config)
	return CheckEntries(config)
}

// CheckEntries says why Ignition cannot validate c in reasonable time, if it cannot.
func CheckEntries(c types.Config) error {
	s := c.Storage
	links, paths := len(s.Links), len(s.Files)+len(s.Directories)+len(s.Links)
	devices := len(s.Disks) + len(s.Filesystems) + len(s.Luks) + len(s.Raid)
	if entries := paths + devices + len(c.Systemd.Units) + len(c.Passwd.Users) + len(c.Passwd.Groups); entries > maxEntries {
		return fmt.Errorf("%d files, devices, units and accounts are too many; a config may have %d", entries, maxEntries)
	}
	if links*paths > maxLinkChecks {
		return fmt.Errorf("%d links among %d paths are too many to check (the product may be %d); ship them in a sysext or an archive",
			links, paths, maxLinkChecks)
	}
	for _, disk := range s.Disks {
		if len(disk.Partitions) > maxPartitions {
			return fmt.Errorf("%d partitions on one disk are too many; it may have %d", len(disk.Partitions), maxPartitions)
		}
	}
	return nil
}
