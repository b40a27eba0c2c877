package inventory

import (
	"path"
	"regexp"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

const (
	// SysextLinkDir holds a link to each image that systemd merges.
	SysextLinkDir = "/etc/extensions"
	// EnabledSysextsPath lists the official extensions that Flatcar links at boot, and demands at an update.
	EnabledSysextsPath = "/etc/flatcar/enabled-sysext.conf"
	// OfficialSysextPrefix leads the name of an official extension's image and files.
	OfficialSysextPrefix = "flatcar-"

	// officialSysextDir is where Flatcar's initrd looks for an official extension before it tries to download one.
	officialSysextDir = "/etc/flatcar/sysext"
	// maxReportedSysexts is well beyond an honest report, and bounds the downloads that one can cause.
	maxReportedSysexts = 32
)

// Sysext is a system extension image.
type Sysext struct {
	// Extension is its key in the rack file.
	Extension string `json:"extension"`
	Asset     Asset  `json:"asset"`
	// Official is true of an extension that is part of a Flatcar release.
	Official bool `json:"official,omitempty"`
	// Replaces names Flatcar's built-in extensions that would hide this one's files, and so are turned off.
	Replaces []string `json:"replaces,omitempty"`
	// CheckFor is set if the appliance cannot read the image. The agent must then check it against this Flatcar version.
	CheckFor string `json:"checkFor,omitempty"`
}

// ImageName is the name that the image must declare.
func (s Sysext) ImageName() string {
	if s.Official {
		return OfficialSysextPrefix + s.Extension
	}
	return s.Extension
}

// Dir is where the image is kept on a node.
func (s Sysext) Dir() string {
	if s.Official {
		return officialSysextDir
	}
	return path.Join("/opt/extensions", s.Extension)
}

// Path is the image's file in that directory.
func (s Sysext) Path() string { return path.Join(s.Dir(), s.Asset.Name) }

// Link is what makes the image the one that systemd merges.
func (s Sysext) Link() string { return path.Join(SysextLinkDir, s.ImageName()+".raw") }

// RunningSysexts names those of a machine's extensions that an OS update must take into account.
type RunningSysexts struct {
	// Official are enabled in Flatcar's own list, whether by the rack file, by a snippet or by hand.
	Official []string `json:"official,omitempty"`
	// VersionBound are other merged extensions that systemd would skip on any other Flatcar version.
	VersionBound []string `json:"versionBound,omitempty"`
}

// Clipped returns a report cut down to a size that is safe to store.
func (r RunningSysexts) Clipped() RunningSysexts {
	clip := func(names []string) []string {
		kept := names[:min(len(names), maxReportedSysexts)]
		return collect.Map(kept, func(name string) string { return name[:min(len(name), 64)] })
	}
	return RunningSysexts{clip(r.Official), clip(r.VersionBound)}
}

// ValidSysextName reports whether an extension can have that name in a rack file, and so in a URL or a path.
func ValidSysextName(name string) bool { return sysextName.MatchString(name) }

// OfficialSysextsOf lists, sorted, the official extensions in m's settings.
func (r *Rack) OfficialSysextsOf(m Machine) (names []string) {
	for name, extension := range collect.InOrder(r.SettingsOf(m).Sysexts) {
		if extension.Official {
			names = append(names, name)
		}
	}
	return names
}

var sysextName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)
