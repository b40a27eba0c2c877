package packages

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// List returns every Package in order of name: none, before the API is installed.
func List(ctx context.Context, api *rest.Config) ([]Package, error) {
	client, err := dynamic.NewForConfig(api)
	if err != nil {
		return nil, err
	}
	raw, err := client.Resource(groupVersion.WithResource("packages")).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	var list PackageList
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(raw.UnstructuredContent(), &list)
	}
	if err != nil {
		return nil, fmt.Errorf("list Packages: %w", err)
	}
	return list.Items, nil
}

// Watch calls notify whenever a Package changes, until the API ends the watch or ctx ends.
func Watch(ctx context.Context, api *rest.Config, notify func()) error {
	client, err := dynamic.NewForConfig(api)
	if err != nil {
		return err
	}
	events, err := client.Resource(groupVersion.WithResource("packages")).Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	defer events.Stop()
	for range events.ResultChan() {
		notify()
	}
	return nil
}

// CheckApplied names the first of the platform's Packages whose releases the operator has yet to write, or cannot.
// It does not look at their health.
func CheckApplied(ctx context.Context, api *rest.Config) error {
	_, g, err := connect(ctx, api)
	if err != nil {
		return err
	}
	for name, pkg := range collect.InOrder(g.packages) {
		switch c := pkg.readyCondition(); {
		case !ofPlatform(pkg):
		case c == nil || pkg.Status.SourceGeneration != g.sourceGeneration(name):
			return fmt.Errorf("the Package operator has not acted on %s yet", name)
		case c.Reason == reasonProgressing || c.Reason == reasonReleaseFailed:
			return fmt.Errorf("%s: %s", name, c.Message)
		}
	}
	return nil
}

// OperatorInstalled reports whether the cluster has our operator's Deployment.
func OperatorInstalled(ctx context.Context, api *rest.Config) (bool, error) {
	client, err := appsv1client.NewForConfig(api)
	if err != nil {
		return false, err
	}
	_, err = client.Deployments(SystemNamespace).Get(ctx, "package-operator", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// AwaitAPI returns once discovery lists Package and PackageSource. A CRD is
// Established a moment before that, and Helm finds kinds through discovery.
func AwaitAPI(ctx context.Context, api *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(api)
	if err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, served, err := client.ServerGroupsAndResourcesWithContext(ctx)
		if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // another group's failure is not ours
			return false, err
		}
		return serves(served, "packages") && serves(served, "packagesources"), nil
	})
	if err != nil {
		return fmt.Errorf("wait for the API server to serve %s: %w", groupVersion, err)
	}
	return nil
}

func serves(lists []*metav1.APIResourceList, resource string) bool {
	return slices.ContainsFunc(lists, func(l *metav1.APIResourceList) bool {
		return l.GroupVersion == groupVersion.String() &&
			slices.ContainsFunc(l.APIResources, func(r metav1.APIResource) bool { return r.Name == resource })
	})
}
