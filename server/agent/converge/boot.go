package converge

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

const grubConfig = "/oem/grub.cfg"

// appendLine is the only form of kernel arguments that Flatcar's own helper reads and writes.
var appendLine = regexp.MustCompile(`(?m)^set linux_append="([^"\n]*)"\n?`)

// setKernelArguments keeps those that no config has given.
func (r *run) setKernelArguments(context.Context) error {
	words := func(arguments []types.KernelArgument) []string {
		return collect.Flat(arguments, func(argument types.KernelArgument) []string { return strings.Fields(string(argument)) })
	}
	wanted, unwanted, changed := words(r.next.KernelArguments.ShouldExist), words(r.next.KernelArguments.ShouldNotExist),
		slices.Contains(r.changed, grubConfig) || slices.Contains(r.changed, "/usr/share"+grubConfig)
	for _, old := range r.olds {
		unwanted, changed = append(unwanted, words(old.KernelArguments.ShouldExist)...), changed || !same(old.KernelArguments, r.next.KernelArguments)
	}
	if !changed || len(wanted)+len(unwanted) == 0 {
		return nil
	}
	config, err := fileutil.ReadEntry(r.Path(grubConfig))
	if err != nil {
		return err
	} else if config == nil {
		config = &fileutil.Entry{Mode: 0o644, UID: os.Getuid(), GID: os.Getgid()}
	}
	var arguments []string
	for _, line := range appendLine.FindAllSubmatch(config.Content, -1) {
		arguments = append(arguments, strings.Fields(string(line[1]))...)
	}
	arguments = slices.DeleteFunc(arguments, func(word string) bool {
		return word == "$linux_append" || slices.Contains(unwanted, word) || slices.Contains(wanted, word)
	})
	rest := string(appendLine.ReplaceAll(config.Content, nil))
	// The line goes first, so that what a snippet has appended is still at the end.
	if arguments = append(arguments, wanted...); len(arguments) > 0 {
		rest = `set linux_append="$linux_append ` + strings.Join(arguments, " ") + "\"\n" + rest
	}
	config.Content = []byte(rest)
	return config.Write(r.Path(grubConfig))
}

// removeSysexts deletes the images that nothing links to any more. One that is merged stays in use until the reboot.
func (r *run) removeSysexts(context.Context) (err error) {
	for _, name := range r.changed {
		for _, e := range r.variants(name) {
			if dir := path.Dir(e.Target); path.Dir(name) == inventory.SysextLinkDir && path.Dir(dir) == "/opt/extensions" && !r.names(e.Target) {
				err = errors.Join(err, ignoreMissing(os.Remove(r.Path(e.Target))))
				_ = os.Remove(r.Path(dir))
			}
		}
	}
	if !slices.Contains(r.changed, inventory.EnabledSysextsPath) {
		return err
	}
	// Flatcar links each official extension that is listed, and unlinks none that has gone from the list.
	enabled := strings.Fields(r.Read(inventory.EnabledSysextsPath))
	links, _ := filepath.Glob(r.Path(path.Join(inventory.SysextLinkDir, inventory.OfficialSysextPrefix+"*.raw")))
	for _, link := range links {
		name := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(link), inventory.OfficialSysextPrefix), ".raw")
		image, _ := os.Readlink(link)
		if !slices.Contains(enabled, name) && path.Dir(image) == (inventory.Sysext{Official: true}).Dir() {
			err = errors.Join(err, os.Remove(link), ignoreMissing(os.Remove(r.Path(image))))
		}
	}
	return err
}

// names reports whether the new description has a file, or a link to it.
func (r *run) names(file string) bool {
	for name, e := range r.next.Entries {
		if name == file || e.Type == fs.ModeSymlink && e.Target == file {
			return true
		}
	}
	return false
}
