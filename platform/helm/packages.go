package helm

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
)

// Packages returns the state of every Package, in order of name. There are none
// before the first Push.
func Packages(ctx context.Context, api *rest.Config) ([]inventory.PackageStatus, error) {
	list, err := packages.List(ctx, api)
	if err != nil {
		return nil, err
	}
	statuses := make([]inventory.PackageStatus, len(list))
	for i, pkg := range list {
		ready, message := pkg.Ready()
		statuses[i] = inventory.PackageStatus{
			Name: pkg.Name, Variant: pkg.Variant(), Ready: ready, Message: message, Failing: pkg.Failing(), Orphaned: pkg.Orphaned(),
		}
	}
	return statuses, nil
}
