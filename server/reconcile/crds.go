package reconcile

import (
	"context"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/helm"
)

// crdTimeout allows for counting the objects of many CRDs.
const crdTimeout = 25 * time.Second

// KeptCRDs lists the CRDs that removed Packages and components have left behind.
func (l *Loop) KeptCRDs(ctx context.Context) ([]inventory.KeptCRD, error) {
	api, err := l.api()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, crdTimeout)
	defer cancel()
	return helm.KeptCRDs(ctx, api)
}

// DeleteCRD deletes a kept CRD with its objects, unless there are more than maxObjects.
func (l *Loop) DeleteCRD(ctx context.Context, name string, maxObjects int) (inventory.KeptCRD, error) {
	api, err := l.api()
	if err != nil {
		return inventory.KeptCRD{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, crdTimeout)
	defer cancel()
	return helm.DeleteCRD(ctx, api, name, maxObjects)
}
