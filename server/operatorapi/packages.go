package operatorapi

import (
	"context"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

func (a *API) removePackage(ctx context.Context, in *named) (inventory.PackageStatus, error) {
	err := a.Pusher.RemovePackage(ctx, in.Name)
	return inventory.PackageStatus{Name: in.Name, Message: "being uninstalled"}, badGateway(err)
}

func (a *API) listCRDs(ctx context.Context, _ *nothing) (wire.List[inventory.KeptCRD], error) {
	kept, err := a.Pusher.KeptCRDs(ctx)
	return wire.List[inventory.KeptCRD]{Items: kept}, badGateway(err)
}

type crdDeletion struct {
	Name    string `path:"name"`
	Objects int    `query:"objects" minimum:"0" doc:"How many objects may be deleted with it. If it has more, nothing is deleted."`
}

func (a *API) deleteCRD(ctx context.Context, in *crdDeletion) (inventory.KeptCRD, error) {
	deleted, err := a.Pusher.DeleteCRD(ctx, in.Name, in.Objects)
	return deleted, badGateway(err)
}
