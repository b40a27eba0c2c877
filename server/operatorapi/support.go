package operatorapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/support"
)

const supportBundleType = "application/gzip"

func (a *API) registerSupportBundle(api huma.API) {
	o := operation(http.MethodPost, "/support-bundle", "Write a support bundle", unhurried)
	o.Description = "The archive's last file, `" + inventory.SupportIndexFile + "`, names each part that could not be had. " +
		"One bundle is written at a time."
	o.Responses = map[string]*huma.Response{"200": {Description: "A gzipped tar.", Content: binary(supportBundleType)}}
	huma.Register(api, o, func(_ context.Context, in *withBody[inventory.SupportRequest]) (*huma.StreamResponse, error) {
		if err := (inventory.LogQuery{Since: in.Body.Since}).Validate(); err != nil {
			return nil, huma.Error422UnprocessableEntity(err.Error())
		}
		for _, name := range in.Body.Machines {
			if _, err := a.anyMachine(name); err != nil {
				return nil, err
			}
		}
		return &huma.StreamResponse{Body: func(ctx huma.Context) { a.streamSupportBundle(api, ctx, in.Body) }}, nil
	})
}

func (a *API) streamSupportBundle(api huma.API, ctx huma.Context, request inventory.SupportRequest) {
	_, response := humachi.Unwrap(ctx)
	a.audit(ctx.Context(), "a support bundle is being sent", "from", ctx.RemoteAddr(), "machines", request.Machines, "since", request.Since)
	w := &streamWriter{ctx: ctx, control: http.NewResponseController(response), mediaType: supportBundleType}
	breakConnection := func() { _ = w.control.SetWriteDeadline(time.Now()) }
	authorised, stop := a.whileAuthorised(ctx.Context(), breakConnection)
	err := a.Support.Write(authorised, w, request)
	stop()

	switch {
	case err == nil:
	case w.begun:
		a.Log.Warn("a support bundle was cut short", "error", err)
		breakConnection() // So that no client mistakes a partial bundle for a complete one.
	case errors.Is(err, support.ErrBusy):
		_ = huma.WriteErr(api, ctx, http.StatusTooManyRequests, err.Error())
	case errors.Is(err, errRevoked):
		_ = huma.WriteErr(api, ctx, http.StatusUnauthorized, err.Error())
	default:
		_ = huma.WriteErr(api, ctx, http.StatusInternalServerError, err.Error())
	}
}
