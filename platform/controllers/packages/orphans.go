package packages

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// PlatformRelease is the Helm release that renders the platform's Packages.
const PlatformRelease = "platform"

// orphanedLabel marks what that release once rendered, and no longer does.
const orphanedLabel = "cozystack.io/orphaned"

// Orphaned reports whether p has been turned off, and runs on.
func (p *Package) Orphaned() bool { return p.Labels[orphanedLabel] == "true" }

func ofPlatform(object metav1.Object) bool {
	return release.Of(object) == release.ID{Namespace: SystemNamespace, Name: PlatformRelease}
}

func connect(ctx context.Context, api *rest.Config) (client.Client, graph, error) {
	cluster, err := client.New(api, client.Options{Scheme: newScheme()})
	if err != nil {
		return nil, graph{}, err
	}
	g, err := readGraph(ctx, cluster)
	return cluster, g, err
}

// MarkOrphans labels what the platform's manifest no longer has, and reports
// whether everything that it does have exists.
func MarkOrphans(ctx context.Context, api *rest.Config, manifest string) (complete bool, err error) {
	rendered, err := release.Objects(manifest)
	if err != nil {
		return false, err
	}
	cluster, g, err := connect(ctx, api)
	if err != nil {
		return false, err
	}
	found := 0
	mark := func(kind string, object client.Object) error {
		wanted := slices.ContainsFunc(rendered, func(o *unstructured.Unstructured) bool {
			return o.GetKind() == kind && o.GetName() == object.GetName()
		})
		label := `"true"`
		if wanted {
			label = "null"
			found++
		}
		if _, marked := object.GetLabels()[orphanedLabel]; !ofPlatform(object) || marked == !wanted {
			return nil
		}
		patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %s}}}`, orphanedLabel, label)
		return client.IgnoreNotFound(cluster.Patch(ctx, object, client.RawPatch(client.Merge.Type(), patch)))
	}
	for _, pkg := range g.packages {
		if err := mark("Package", pkg); err != nil {
			return false, err
		}
	}
	for _, source := range g.sources {
		if err := mark("PackageSource", source); err != nil {
			return false, err
		}
	}
	return found == len(rendered), nil
}

// Why [Remove] refuses.
var (
	ErrNotFound = errors.New("there is no such Package")
	ErrInUse    = errors.New("the Package is in use")
)

// Remove deletes a Package, which the operator then uninstalls. It refuses one
// that the next push would bring back, or that others depend on.
func Remove(ctx context.Context, api *rest.Config, name string) error {
	cluster, g, err := connect(ctx, api)
	if err != nil {
		return err
	}
	pkg := g.packages[name]
	if pkg == nil {
		return fmt.Errorf("%w: %s", ErrNotFound, name)
	}
	if ofPlatform(pkg) && !pkg.Orphaned() {
		return fmt.Errorf("%w: the platform's values turn %s on; first apply them with it in bundles.disabledPackages", ErrInUse, name)
	}
	dependents := slices.DeleteFunc(g.dependents(name), func(other string) bool { return g.packages[other].DeletionTimestamp != nil })
	if len(dependents) > 0 {
		return fmt.Errorf("%w: first remove those that depend on %s: %s", ErrInUse, name, strings.Join(dependents, ", "))
	}
	if err := pkg.protect(ctx, api); err != nil {
		return err
	}
	err = client.IgnoreNotFound(cluster.Delete(ctx, pkg))
	if source := g.sources[name]; err == nil && source != nil && source.Labels[orphanedLabel] == "true" {
		err = client.IgnoreNotFound(cluster.Delete(ctx, source))
	}
	return err
}

// ProtectAll makes an operator of any release keep the CRDs and namespaces of every Package.
func ProtectAll(ctx context.Context, api *rest.Config) error {
	all, err := List(ctx, api)
	for _, pkg := range all {
		err = errors.Join(err, pkg.protect(ctx, api))
	}
	return err
}

func (p *Package) protect(ctx context.Context, api *rest.Config) error {
	for _, r := range p.Status.Releases {
		if r.As != "" {
			continue // Its revisions are in a namespace that others write, and must not direct an administrator's requests.
		}
		if err := release.Protect(ctx, api, r.id()); err != nil {
			return fmt.Errorf("protect the CRDs of %s: %w", p.Name, err)
		}
	}
	return nil
}
