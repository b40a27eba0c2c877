package sysext

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	// flatcarLevel is the SYSEXT_LEVEL in the os-release of every Flatcar so far.
	flatcarLevel = "1.0"
	anyValue     = "_any"
)

// Release holds the fields of an os-release or extension-release file that systemd matches.
type Release struct {
	ID, VersionID, Level, Scope, Architecture string
}

// ParseRelease reads such a file.
func ParseRelease(text []byte) Release {
	var r Release
	fields := map[string]*string{
		"ID": &r.ID, "VERSION_ID": &r.VersionID, "SYSEXT_LEVEL": &r.Level, "SYSEXT_SCOPE": &r.Scope, "ARCHITECTURE": &r.Architecture,
	}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(line, "=")
		if field := fields[strings.TrimSpace(key)]; field != nil {
			*field = strings.Trim(strings.TrimSpace(value), `"'`)
		}
	}
	return r
}

// SystemdArch returns an architecture as systemd and the bakery spell it.
func SystemdArch(arch inventory.Arch) string {
	if arch == inventory.AMD64 {
		return "x86-64"
	}
	return string(arch)
}

// versionBound reports whether systemd merges the extension on one version of the OS only.
func (r Release) versionBound() bool { return r.ID != anyValue && r.Level == "" }

// match follows extension_release_validate in systemd, which skips an image that fails it with only a debug message.
func (r Release) match(host Host) error {
	switch {
	case r.Scope != "" && !slices.Contains(strings.Fields(r.Scope), "system"):
		return fmt.Errorf("its SYSEXT_SCOPE is %.64q; rebuild it with system in that list", r.Scope)
	case r.Architecture != "" && r.Architecture != anyValue && r.Architecture != SystemdArch(host.Arch):
		return fmt.Errorf("it is built for %.64s, not %s; list one image for each architecture, in a group",
			r.Architecture, SystemdArch(host.Arch))
	case r.ID == anyValue:
		return nil
	case r.ID != "flatcar":
		return fmt.Errorf("its ID is %.64q; rebuild it with ID=flatcar or ID=_any", r.ID)
	case r.Level != "" && r.Level != flatcarLevel:
		return fmt.Errorf("its SYSEXT_LEVEL is %.64s; rebuild it with Flatcar's, which is %s", r.Level, flatcarLevel)
	case r.Level != "":
		return nil
	case r.VersionID == "":
		return errors.New("it declares neither SYSEXT_LEVEL nor VERSION_ID; rebuild it with SYSEXT_LEVEL=" + flatcarLevel)
	case r.VersionID != host.Version && host.Version != inventory.CurrentVersion:
		return fmt.Errorf("it is built for Flatcar %.64s, not %s; use an image for that version, or one with SYSEXT_LEVEL=%s",
			r.VersionID, host.Version, flatcarLevel)
	}
	return nil
}
