package operatorapi

import (
	"context"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/server/internal/wire"
	"github.com/pilotlight/pilotlight/server/push"
)

func (a *API) registerCRDs(api huma.API) {
	route(api, http.MethodGet, "/crds", "List kept CRDs", a.listCRDs)
	route(api, http.MethodDelete, "/crds/{name}", "Delete a kept CRD", a.deleteCRD)
}

func (a *API) removePackage(ctx context.Context, in *named) (inventory.PackageStatus, error) {
	err := a.Pusher.RemovePackage(ctx, in.Name)
	return inventory.PackageStatus{Name: in.Name, Message: "being uninstalled"}, platformError(err)
}

func (a *API) listCRDs(ctx context.Context, _ *struct{}) (wire.List[inventory.KeptCRD], error) {
	kept, err := a.Pusher.KeptCRDs(ctx)
	return wire.List[inventory.KeptCRD]{Items: kept}, platformError(err)
}

type crdDeletion struct {
	Name    string `path:"name"`
	Objects int    `query:"objects" minimum:"0" doc:"How many objects may be deleted with it. If it has more, nothing is deleted."`
}

func (a *API) deleteCRD(ctx context.Context, in *crdDeletion) (inventory.KeptCRD, error) {
	deleted, err := a.Pusher.DeleteCRD(ctx, in.Name, in.Objects)
	return deleted, platformError(err)
}

func platformError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, packages.ErrNotFound), errors.Is(err, helm.ErrNoSuchCRD):
		return huma.Error404NotFound(err.Error())
	case errors.Is(err, packages.ErrInUse), errors.Is(err, helm.ErrCRDInUse),
		errors.Is(err, lifecycle.ErrNoCluster), errors.Is(err, push.ErrPushDue):
		return conflictf("%v", err)
	}
	return huma.Error502BadGateway(err.Error())
}
