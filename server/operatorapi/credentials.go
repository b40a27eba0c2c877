package operatorapi

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

func whoami(ctx context.Context, _ *nothing) (inventory.Token, error) {
	return callerOf(ctx).Token, nil
}

func (a *API) listTokens(context.Context, *nothing) (wire.List[inventory.Token], error) {
	tokens, err := a.Tokens.List()
	return wire.List[inventory.Token]{Items: tokens}, err
}

func (a *API) makeToken(ctx context.Context, in *withBody[wire.TokenRequest]) (wire.NewToken, error) {
	token, secret, err := a.Tokens.Make(in.Body.Name, in.Body.Role)
	if err == nil {
		a.audit(ctx, "a token has been made", "name", token.Name, "role", token.Role)
	}
	return wire.NewToken{Token: token, Secret: secret}, err
}

func (a *API) revokeToken(_ context.Context, in *named) (inventory.Token, error) {
	return a.Tokens.Revoke(in.Name)
}

func (a *API) resumeToken(_ context.Context, in *named) (inventory.Token, error) {
	return a.Tokens.Resume(in.Name)
}

func (a *API) kubeconfig(_ context.Context, in *withBody[wire.KubeconfigRequest]) (none wire.Kubeconfig, err error) {
	request := in.Body
	if request.User == "" && len(request.Groups) > 0 {
		return none, huma.Error422UnprocessableEntity("a kubeconfig with groups needs a user; name one, or leave the groups out")
	}
	for _, name := range append([]string{request.User}, request.Groups...) {
		// A certificate cannot be revoked, and neither can the rights of system:masters.
		if strings.HasPrefix(name, "system:") {
			return none, huma.Error422UnprocessableEntity(fmt.Sprintf("%q is reserved for Kubernetes itself", name))
		}
	}
	cluster, err := a.Cluster.Get()
	if err != nil {
		return none, fmt.Errorf("%w; see `pilotlight status`", err)
	}
	text, err := cluster.Kubeconfig(a.Store.Rack().Name, request.User, request.Groups, time.Duration(request.LifetimeSeconds)*time.Second)
	return wire.Kubeconfig{Kubeconfig: string(text)}, err
}
