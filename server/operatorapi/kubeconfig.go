package operatorapi

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

func (a *API) kubeconfig(_ context.Context, in *withBody[wire.KubeconfigRequest]) (none wire.Kubeconfig, err error) {
	request := in.Body
	if request.User == "" && len(request.Groups) > 0 {
		return none, huma.Error422UnprocessableEntity("groups need a user")
	}
	for _, name := range append([]string{request.User}, request.Groups...) {
		// A certificate cannot be revoked, and neither can the rights of system:masters.
		if strings.HasPrefix(name, "system:") {
			return none, huma.Error422UnprocessableEntity(fmt.Sprintf("%q is reserved for Kubernetes itself", name))
		}
	}
	cluster, err := a.Cluster.Get()
	if errors.Is(err, lifecycle.ErrNoCluster) {
		return none, conflictf("%v; see `pilotlight status`", err)
	} else if err != nil {
		return none, err
	}
	text, err := cluster.Kubeconfig(a.Store.Rack().Name, request.User, request.Groups, time.Duration(request.LifetimeSeconds)*time.Second)
	return wire.Kubeconfig{Kubeconfig: string(text)}, err
}
