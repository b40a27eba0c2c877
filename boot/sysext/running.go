package sysext

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// defaultsPath lists the official extensions that a release enables by itself.
const defaultsPath = "usr/share/flatcar/enabled-sysext.conf"

// Running describes the extensions of the system whose root directory is root.
func Running(root fs.FS) inventory.RunningSysexts {
	running := inventory.RunningSysexts{Official: enabled(root)}
	// Each merged image shows its release file here, whatever its format.
	files, _ := fs.Glob(root, path.Join(releaseDir, releasePrefix+"*"))
	for _, file := range files {
		name, _ := declaredBy(file)
		official, prefixed := strings.CutPrefix(name, inventory.OfficialSysextPrefix)
		updatedByFlatcar := prefixed && slices.Contains(running.Official, official) || strings.HasSuffix(name, builtInSuffix) ||
			strings.HasPrefix(name, "oem-")
		text, err := fs.ReadFile(root, file)
		if err == nil && !updatedByFlatcar && ParseRelease(text).versionBound() {
			running.VersionBound = append(running.VersionBound, name)
		}
	}
	return running
}

// enabled reads the two lists as flatcar-update does. In the one under /etc, "-NAME" removes a whole line that says NAME.
func enabled(root fs.FS) (names []string) {
	own, _ := fs.ReadFile(root, strings.TrimPrefix(inventory.EnabledSysextsPath, "/"))
	defaults, _ := fs.ReadFile(root, defaultsPath)
	ownLines := strings.Split(string(own), "\n")
	for _, line := range slices.Concat(ownLines, strings.Split(string(defaults), "\n")) {
		line, _, _ = strings.Cut(line, "#")
		if !strings.HasPrefix(line, "-") && !slices.Contains(ownLines, "-"+line) {
			names = append(names, strings.Fields(line)...)
		}
	}
	return collect.Sorted(names)
}
