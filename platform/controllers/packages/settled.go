package packages

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
)

// CheckApplied names the first of the platform's Packages whose releases the operator has yet to write, or cannot.
// It does not look at their health.
func CheckApplied(ctx context.Context, api *rest.Config) error {
	_, g, err := connect(ctx, api)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(g.packages)) {
		pkg := g.packages[name]
		switch c := meta.FindStatusCondition(pkg.Status.Conditions, conditionReady); {
		case !ofPlatform(pkg):
		case c == nil || c.ObservedGeneration != pkg.Generation || pkg.Status.SourceGeneration != g.sourceGeneration(name):
			return fmt.Errorf("the Package operator has not acted on %s yet", name)
		case c.Reason == reasonProgressing || c.Reason == reasonReleaseFailed:
			return fmt.Errorf("%s: %s", name, c.Message)
		}
	}
	return nil
}
