// Package wire holds the bodies that the operator API and its client share.
package wire

import (
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// Prefix is where the API's routes begin.
const Prefix = "/api/v1"

// Files in the data directory by which a client on the appliance finds the daemon.
const (
	TokenFile = "admin.token"
	URLFile   = "operator.url"
	CAFile    = "ca.crt"
)

// LongCall is the longest that a call may take which works on gigabytes: of assets, a backup or a snapshot.
const LongCall = 6 * time.Hour

// Heartbeat is the longest that an event stream is silent.
const Heartbeat = 10 * time.Second

// List is the body of every answer that has many of a thing.
type List[T any] struct {
	Items []T `json:"items"`
}

// MachinePage is a part of the machines that match a filter.
type MachinePage struct {
	Items []inventory.MachineView `json:"items"`
	Total int                     `json:"total" doc:"How many match, on all pages."`
	Next  string                  `json:"next,omitempty" doc:"Pass it as after, for the next page."`
}

// NamedGroup is a group of the rack file.
type NamedGroup struct {
	Name string `json:"name"`
	inventory.Group
}

// Removed names the machines that are no longer listed or discovered.
type Removed struct {
	Names []string `json:"names"`
}

// Applied is what a rack has changed or, in a dry run, would change or be refused for.
type Applied struct {
	Changes   []inventory.Change  `json:"changes"`
	Warnings  []inventory.Problem `json:"warnings,omitempty"`
	Preflight []inventory.Problem `json:"preflight,omitempty" doc:"In a dry run: the assets and machines that the rack would wait for."`
}

// InstallRequest permits one install over whatever a machine's disk holds.
type InstallRequest struct {
	Erase   bool            `json:"erase" doc:"Must be true: a blank disk is installed without asking."`
	Disk    *inventory.Disk `json:"disk,omitempty" doc:"The status.disk that was agreed to. If another disk is now the target, the request is refused."`
	Netboot bool            `json:"netboot,omitempty" doc:"If the machine has a BMC and is not in the live system, cycle it to boot from the network."`
	// A member of the cluster first leaves it, as in a replacement.
	RemoveRequest
}

// RemoveRequest takes a machine out of the cluster.
type RemoveRequest struct {
	Force     bool `json:"force,omitempty" doc:"Go on where a check would stop to protect pods. Disruption budgets and etcd's quorum still hold."`
	SkipDrain bool `json:"skipDrain,omitempty" doc:"Stop the pods without a drain, whatever their disruption budgets say."`
}

// ReplaceRequest also opens its place to the same or other hardware.
type ReplaceRequest struct {
	RemoveRequest
	Disk *inventory.Disk `json:"disk,omitempty" doc:"The status.disk that may be erased. Without it, only a blank disk is installed."`
}

// UpgradeRequest starts or resumes an upgrade.
type UpgradeRequest struct {
	inventory.UpgradeOptions
	Target inventory.UpgradeTarget `json:"target,omitzero" doc:"That of the plan which was agreed to. If it is now another, the request is refused."`
}

// RenewRequest asks for certificates to be renewed now.
type RenewRequest struct {
	Machines []string `json:"machines,omitempty" maxItems:"1000" doc:"Without any, all control planes and members of etcd."`
}

// RestoreRequest puts etcd back as a snapshot has it.
type RestoreRequest struct {
	Without []string `json:"without,omitempty" maxItems:"1000" doc:"Control planes and members of etcd that are dead. They are retired."`
}

// Affected names the machines that have been given a chore. Each shows it as status.chore.
type Affected struct {
	Machines []string `json:"machines"`
}

// KubeconfigRequest asks for credentials for the cluster.
type KubeconfigRequest struct {
	LifetimeSeconds int64    `json:"lifetimeSeconds" minimum:"60" maximum:"31536000"`
	User            string   `json:"user,omitempty" maxLength:"64" doc:"Without one, the kubeconfig is an administrator's."`
	Groups          []string `json:"groups,omitempty" maxItems:"64"`
}

// Kubeconfig is a kubeconfig file's text.
type Kubeconfig struct {
	Kubeconfig string `json:"kubeconfig"`
}

// TokenRequest asks for a new token.
type TokenRequest struct {
	Name string           `json:"name" pattern:"^[a-z0-9][a-z0-9._-]{0,62}$" patternDescription:"up to 63 lower-case letters, digits, dots, hyphens and underscores"`
	Role inventory.Access `json:"role" enum:"admin,read-only"`
}

// NewToken is a token with its secret, which is shown this once.
type NewToken struct {
	inventory.Token
	Secret string `json:"token"`
}
