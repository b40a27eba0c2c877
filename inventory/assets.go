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

// Payload is every file that an architecture needs to boot live and install.
type Payload struct {
	Kernel, Initrd, Agent Asset
}
