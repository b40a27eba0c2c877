package inventory

import "cmp"

// Change is one difference between two racks. Settings are compared as each
// machine inherits them, and machines that change alike share one Change.
type Change struct {
	// Field is a path in the rack file or, if there are Machines, in each of them.
	Field    string   `json:"field"`
	Machines []string `json:"machines,omitempty"`
	// Removed and Added hold the old and the new value, or the items that a list loses and gains.
	Removed []string `json:"removed,omitempty"`
	Added   []string `json:"added,omitempty"`
	Effect  Effect   `json:"effect" enum:"in-place,upgrade,reinstall,refused"`
	Cost    Cost     `json:"cost,omitempty" enum:"none,restart,reboot,reinstall" doc:"What an installed machine goes through for a changed setting."`
	// Reason says why a change is refused, or what to beware of. Path is where a refusal lies in the new rack.
	Reason string `json:"reason,omitempty"`
	Path   string `json:"path,omitempty"`
}

// Masked stands for a secret in a [Change].
const Masked = "xxxxx"

// Refusals returns the changes that are refused, as problems.
func Refusals(changes []Change) (problems Problems) {
	for _, c := range changes {
		if c.Effect == EffectRefused {
			problems.Addf(c.Path, "%s", c.Reason)
		}
	}
	return problems
}

// Effect is what comes of a change to the rack.
type Effect string

// The effects.
const (
	// EffectInPlace changes reach the daemon, the cluster and running machines by themselves.
	EffectInPlace Effect = "in-place"
	// EffectReinstall changes are stored, and are drift until the machine is installed again.
	EffectReinstall Effect = "reinstall"
	// EffectUpgrade changes are stored, and reach machines when the operator starts an upgrade.
	EffectUpgrade Effect = "upgrade"
	// EffectRefused changes keep the whole rack from being applied.
	EffectRefused Effect = "refused"
)

// Consent names the harmful changes that the operator has agreed to. Without it they are refused.
type Consent struct {
	// Prune lets a rack drop installed machines that are not retired.
	Prune bool
	// ReplacePodNetwork lets it change the pod network of a running cluster.
	ReplacePodNetwork bool
}

// PodNetworkOf returns what a value of networking.variant installs. Several variants may install the same.
func PodNetworkOf(variant string) string {
	return cmp.Or(map[string]string{"": "cilium", "cilium-generic": "cilium", "noop": "none"}[variant], variant)
}
