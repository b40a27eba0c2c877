package kube

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pilotlight/pilotlight/inventory"
)

// Workers says how many Nodes take pods that tolerate no taint, as far as the Packages' defaults depend on it.
type Workers string

// The counts that the defaults tell apart.
const (
	SeveralWorkers Workers = ""
	OneWorker      Workers = "one"
	NoWorkers      Workers = "none"
)

// WorkersOf counts a rack's workers, less those that a taint reserves for other pods.
func WorkersOf(rack *inventory.Rack) Workers {
	return countWorkers(rack.Machines, func(m inventory.Machine) bool {
		return m.Has(inventory.Worker) && !slices.ContainsFunc(rack.TaintsOf(m), func(taint inventory.Taint) bool {
			return repels(corev1.Taint{Key: taint.Key, Effect: corev1.TaintEffect(taint.Effect)})
		})
	})
}

// WorkersAmong is [WorkersOf] for a cluster that has no rack file.
func WorkersAmong(nodes []corev1.Node) Workers {
	return countWorkers(nodes, func(node corev1.Node) bool { return !slices.ContainsFunc(node.Spec.Taints, repels) })
}

func countWorkers[T any](all []T, isWorker func(T) bool) Workers {
	first := slices.IndexFunc(all, isWorker)
	switch {
	case first < 0:
		return NoWorkers
	case slices.ContainsFunc(all[first+1:], isWorker):
		return SeveralWorkers
	}
	return OneWorker
}

// repels reports whether a taint keeps pods off its Node for good. Kubernetes' own come and go with the Node's conditions.
func repels(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/")
}
