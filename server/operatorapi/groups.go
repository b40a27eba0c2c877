package operatorapi

import (
	"context"
	"fmt"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

func (a *API) listGroups(context.Context, *nothing) (wire.List[wire.NamedGroup], error) {
	items := []wire.NamedGroup{}
	for name, group := range collect.InOrder(a.Store.Rack().WithoutPasswords().Groups) {
		items = append(items, wire.NamedGroup{Name: name, Group: group})
	}
	return wire.List[wire.NamedGroup]{Items: items}, nil
}

func (a *API) getGroup(_ context.Context, in *named) (wire.NamedGroup, string, error) {
	group, found := a.Store.Rack().Groups[in.Name]
	if !found {
		return wire.NamedGroup{}, "", huma.Error404NotFound(fmt.Sprintf("the rack has no group named %q", in.Name))
	}
	group.Settings = group.WithoutPasswords()
	return wire.NamedGroup{Name: in.Name, Group: group}, tagOf(group), nil
}

func (a *API) putGroup(ctx context.Context, in *editRequest) (none wire.NamedGroup, _ string, err error) {
	fields, err := in.fields()
	if err != nil {
		return none, "", err
	}
	a.editing.Lock()
	defer a.editing.Unlock()
	_, tag, _ := a.getGroup(ctx, &named{in.Name})
	if _, err := a.edit(in.Conditions, tag, "groups."+in.Name, func(d *draft) { d.Groups[in.Name] = encode(fields) }); err != nil {
		return none, "", err
	}
	return a.getGroup(ctx, &named{in.Name})
}

func (a *API) deleteGroup(ctx context.Context, in *deleteRequest) (wire.Applied, error) {
	a.editing.Lock()
	defer a.editing.Unlock()
	_, tag, err := a.getGroup(ctx, &named{in.Name})
	if err != nil {
		return wire.Applied{}, err
	}
	return a.edit(in.Conditions, tag, noBody, func(d *draft) { delete(d.Groups, in.Name) })
}
