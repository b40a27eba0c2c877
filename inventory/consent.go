package inventory

import "cmp"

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
