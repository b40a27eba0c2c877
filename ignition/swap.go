package ignition

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
)

// swapFiles match the text with which each file turns swap on.
var swapFiles = map[string]*regexp.Regexp{
	"/etc/fstab":                       regexp.MustCompile(`(?m)^[ \t]*[^#\s]\S*[ \t]+\S+[ \t]+swap\b`),
	"/etc/systemd/zram-generator.conf": regexp.MustCompile(`(?m)^\[zram\d+\]`),
}

var (
	// zramFilesystem matches a device that is mounted, and so is no swap.
	zramFilesystem = regexp.MustCompile(`(?m)^mount-point\b`)
	swapCommand    = regexp.MustCompile(`(?m)^Exec.*\bswapon\b`)
)

const swapFlag = "--fail-swap-on=false"

// refusesSwap reports whether the machine has a kubelet that, by its settings, exits if swap is on.
func refusesSwap(rack *inventory.Rack, m inventory.Machine, settings inventory.Settings) bool {
	const field = "failSwapOn"
	k := rack.KubernetesOf(m)
	if k == nil {
		return false
	}
	if own, set := settings.Kubelet[field]; set {
		return own != false
	}
	return k.Kubelet[field] != false && !k.PatchesKubelet(field)
}

// concernsSwap reports whether [swapFaults] could find anything, or be swayed by the config.
func concernsSwap(c types.Config) bool {
	isSwap := func(u types.Unit) bool { return path.Ext(u.Name) == ".swap" }
	return slices.ContainsFunc(c.Systemd.Units, isSwap) || passesSwapFlag(c) || len(swapFaults(c, c)) > 0
}

// swapFaults finds where own turns swap on, given all of the machine's snippets.
func swapFaults(own, all types.Config) (problems inventory.Problems) {
	const consequence = "swap on, and the kubelet would not start; set failSwapOn: false under kubelet, or leave swap off"
	if passesSwapFlag(all) {
		return nil
	}
	for i, u := range own.Systemd.Units {
		at := fmt.Sprintf("systemd.units[%d]", i)
		merged := all.Systemd.Units[slices.IndexFunc(all.Systemd.Units, func(other types.Unit) bool { return other.Name == u.Name })]
		switch {
		case u.Contents == nil || util.IsTrue(merged.Mask):
		case path.Ext(u.Name) == ".swap" && util.IsTrue(merged.Enabled):
			// Butane makes such a unit of a filesystem, which is what the user wrote.
			ofUnit := func(fs types.Filesystem) bool { return strings.Contains(*u.Contents, "What="+fs.Device+"\n") }
			if j := slices.IndexFunc(own.Storage.Filesystems, ofUnit); j >= 0 {
				at = fmt.Sprintf("storage.filesystems[%d]", j)
			}
			problems.Addf(at, "this turns %s", consequence)
		case swapCommand.MatchString(*u.Contents):
			problems.Warnf(at, "this may turn %s", consequence)
		}
	}
	for i, file := range own.Storage.Files {
		if turnsOn := swapFiles[file.Path]; turnsOn != nil {
			if text := inlineText(file); turnsOn.MatchString(text) && !zramFilesystem.MatchString(text) {
				problems.Addf(fmt.Sprintf("storage.files[%d]", i), "this turns %s", consequence)
			}
		}
	}
	return problems
}

// passesSwapFlag reports whether a config allows swap on the kubelet's command line.
func passesSwapFlag(c types.Config) bool {
	var texts []string
	for _, file := range c.Storage.Files {
		if strings.Contains(file.Path, "kubelet") {
			texts = append(texts, inlineText(file))
		}
	}
	for _, u := range c.Systemd.Units {
		if u.Name != "kubelet.service" {
			continue
		}
		texts = append(texts, *cmp.Or(u.Contents, new("")))
		for _, dropIn := range u.Dropins {
			texts = append(texts, *cmp.Or(dropIn.Contents, new("")))
		}
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, swapFlag) })
}

// inlineText returns as much of a file as the config itself holds.
func inlineText(file types.File) string {
	var text []byte
	for _, part := range append([]types.Resource{file.Contents}, file.Append...) {
		if isInline(part) {
			content, _ := contentOf(part) // Contents that cannot be read are reported as such.
			text = append(text, content...)
		}
	}
	return string(text)
}
