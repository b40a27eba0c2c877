package inventory

import "time"

// SupportRequest says which logs a support bundle is to have.
type SupportRequest struct {
	Machines []string `json:"machines,omitempty" maxItems:"10000" doc:"Whose journals to read. Without any, those of the control planes, etcd and the stuck machines."`
	Since    string   `json:"since,omitempty" doc:"How far back journals and Events go: a duration, or a time as in RFC 3339. The default is 24h."`
}

const (
	// DefaultSupportSince is how far back a support bundle goes.
	DefaultSupportSince = "24h"
	// SupportIndexFile is the last file of a support bundle, and holds a [SupportIndex].
	SupportIndexFile = "index.json"
	// SupportComment is in a support bundle's gzip header.
	SupportComment = "Pilotlight support bundle"
)

// SupportIndex says what a support bundle holds, and what it lacks.
type SupportIndex struct {
	Rack    string    `json:"rack"`
	Created time.Time `json:"created"`
	Since   string    `json:"since"`
	// Machines are those whose journals were asked for.
	Machines []string      `json:"machines"`
	Parts    []SupportPart `json:"parts"`
}

// SupportPart is a file of a support bundle, or one that could not be had.
type SupportPart struct {
	Name  string `json:"name"`
	Bytes int    `json:"bytes"`
	// Error says why the part is missing or, if it has bytes, incomplete.
	Error string `json:"error,omitempty"`
	// Truncated is true if a limit has left some of it out. A log keeps its newest lines.
	Truncated bool `json:"truncated,omitempty"`
}

// SupportBundleName returns the name of a bundle's one directory, and of its file without the extension.
func SupportBundleName(created time.Time) string {
	return "pilotlight-support-" + created.UTC().Format("20060102T150405Z")
}
