package operatorapi

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// registerDiscovered adds routes that answer with the names that were forgotten.
func (a *API) registerDiscovered(api huma.API) {
	route(api, http.MethodDelete, "/discovered", "Forget all discovered machines", a.forgetAllDiscovered)
	route(api, http.MethodDelete, "/discovered/{name}", "Forget a discovered machine", a.forgetDiscovered)
}

func (a *API) discoveredNames() []string {
	names := []string{}
	for _, m := range a.Store.Discovered() {
		names = append(names, m.Name)
	}
	return names
}

func (a *API) forgetAllDiscovered(context.Context, *nothing) (wire.List[string], error) {
	names := a.discoveredNames()
	return wire.List[string]{Items: names}, a.Store.ForgetDiscovered(names...)
}

func (a *API) forgetDiscovered(_ context.Context, in *named) (wire.List[string], error) {
	if !slices.Contains(a.discoveredNames(), in.Name) {
		return wire.List[string]{}, huma.Error404NotFound(fmt.Sprintf("no discovered machine is named %q", in.Name))
	}
	return wire.List[string]{Items: []string{in.Name}}, a.Store.ForgetDiscovered(in.Name)
}
