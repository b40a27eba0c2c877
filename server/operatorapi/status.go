package operatorapi

import (
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

func (a *API) getStatus(ctx context.Context, _ *nothing) (inventory.RackStatus, error) {
	return callerOf(ctx).seesStatus(a.Status()), nil
}

func (a *API) listLeases(context.Context, *nothing) (wire.List[inventory.LeaseView], error) {
	return wire.List[inventory.LeaseView]{Items: a.Store.Leases()}, nil
}

func (a *API) getCluster(context.Context, *nothing) (*inventory.ClusterStatus, error) {
	return ofKubernetes(a.Status().Cluster)
}

func (a *API) getPlatform(context.Context, *nothing) (*inventory.PlatformStatus, error) {
	return ofKubernetes(a.Status().Platform)
}

func ofKubernetes[T any](status *T) (*T, error) {
	if status == nil {
		return nil, huma.Error404NotFound("the rack has no kubernetes section")
	}
	return status, nil
}

// ready says whether a machine that booted now could be fully provisioned. It needs no token, so it gives no details.
func (a *API) ready(w http.ResponseWriter, _ *http.Request) {
	switch status := a.Status(); {
	case status.Name == "":
		http.Error(w, "no rack has been applied", http.StatusServiceUnavailable)
	case slices.ContainsFunc(status.Assets, func(asset inventory.AssetStatus) bool { return !asset.Ready }):
		http.Error(w, "assets are missing", http.StatusServiceUnavailable)
	default:
		_, _ = w.Write([]byte("ok\n"))
	}
}
