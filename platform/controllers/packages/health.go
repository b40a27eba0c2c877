package packages

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// health is the state of a release's objects. The zero value is healthy.
type health struct {
	problem string // what is wrong, if anything
	missing bool   // an object is gone, which waiting will not fix
}

// checkHealth judges every object in a manifest by kstatus, as Helm and Flux do.
func checkHealth(ctx context.Context, cluster client.Reader, namespace, manifest string) (health, error) {
	objects, err := release.Objects(manifest)
	if err != nil {
		return health{}, err
	}
	var found health
	var worst podProblem
	for _, object := range objects {
		if object.GetNamespace() == "" {
			object.SetNamespace(namespace) // the client ignores it for cluster-scoped kinds
		}
		name := object.GetKind() + " " + object.GetName()

		switch err := cluster.Get(ctx, client.ObjectKeyFromObject(object), object); {
		case apierrors.IsNotFound(err) && object.GetKind() == "Job":
			continue // One that has finished may have been cleared away, and must not run again.
		case apierrors.IsNotFound(err):
			return health{problem: name + " is missing", missing: true}, nil
		case err != nil:
			return health{}, fmt.Errorf("%s: %w", name, err)
		}
		result, err := status.Compute(object)
		if err != nil {
			return health{}, fmt.Errorf("%s: %w", name, err)
		}
		if result.Status == status.CurrentStatus || lacksOnlyParkedNodes(ctx, cluster, object) {
			continue
		}
		problem := worstPod(ctx, cluster, object)
		if found.problem == "" || problem.severity > worst.severity {
			worst = problem
			reason := cmp.Or(whyNotReady(object), result.Message)
			found.problem = withDetail(fmt.Sprintf("%s is not ready (%s)", name, reason), problem.message)
		}
	}
	return found, nil
}

// whyNotReady returns an object's own words. Of one that is retrying, kstatus only says so.
func whyNotReady(object *unstructured.Unstructured) string {
	if reported, err := status.GetObjectWithConditions(object.Object); err == nil {
		for _, c := range reported.Status.Conditions {
			if c.Type == conditionReady && c.Status == corev1.ConditionFalse {
				return strings.TrimSpace(c.Message)
			}
		}
	}
	return ""
}
