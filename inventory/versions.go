package inventory

import "k8s.io/apimachinery/pkg/util/version"

// Older reports whether one release of Flatcar or Kubernetes comes before another.
// What is no release comes neither before nor after.
func Older(a, b string) bool {
	first, firstErr := version.ParseGeneric(a)
	second, secondErr := version.ParseGeneric(b)
	return firstErr == nil && secondErr == nil && first.LessThan(second)
}
