package operatorapi

import (
	"context"
	"errors"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/internal/wire"
	"github.com/pilotlight/pilotlight/server/trust"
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
	return wire.NewToken{Token: token, Secret: secret}, tokenError(err)
}

func (a *API) revokeToken(_ context.Context, in *named) (inventory.Token, error) {
	token, err := a.Tokens.Revoke(in.Name)
	return token, tokenError(err)
}

func (a *API) resumeToken(_ context.Context, in *named) (inventory.Token, error) {
	token, err := a.Tokens.Resume(in.Name)
	return token, tokenError(err)
}

func tokenError(err error) error {
	switch {
	case errors.Is(err, store.ErrNoSuchToken):
		return huma.Error404NotFound(err.Error())
	case errors.Is(err, store.ErrTokenRefused), errors.Is(err, trust.ErrBuiltIn):
		return conflictf("%v", err)
	}
	return err
}
