package inventory

import "time"

// Access is what a token allows.
type Access string

// The kinds of access.
const (
	Admin    Access = "admin"
	ReadOnly Access = "read-only"
)

// Token describes a credential for the operator API. It does not hold the secret.
type Token struct {
	Name    string    `json:"name"`
	Role    Access    `json:"role" enum:"admin,read-only"`
	Created time.Time `json:"created,omitzero"`
	// Suspended is set on an admin's token by a restore, since it may have been revoked after the backup.
	Suspended bool `json:"suspended,omitempty" doc:"It came out of a backup, and is refused until an admin resumes it."`
}
