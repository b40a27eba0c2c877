package inventory

import "path"

// Asset is a verified file in the appliance's store.
type Asset struct {
	// Name is the file's base name.
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// URLPath is where the machines' listeners serve the asset.
func (a Asset) URLPath() string { return path.Join("/assets", a.SHA256, a.Name) }

// Sysext is a system extension image.
type Sysext struct {
	// Extension is the name that the image declares, without a version.
	Extension string `json:"extension"`
	Asset     Asset  `json:"asset"`
}

// Path is where the image is kept on a node.
func (s Sysext) Path() string { return path.Join("/opt/extensions", s.Extension, s.Asset.Name) }

// Link is what makes the image the one that systemd merges.
func (s Sysext) Link() string { return "/etc/extensions/" + s.Extension + ".raw" }

// Payload is every file that an architecture needs to boot live and install.
type Payload struct {
	Kernel, Initrd, Image, Agent Asset
}
