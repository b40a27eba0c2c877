package operatorapi

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/pilotlight/pilotlight/server/internal/backupfile"
)

// registerBackup makes the route a POST, so that it is audited.
func (a *API) registerBackup(api huma.API) {
	o := operation(http.MethodPost, "/backup", "Take a backup", unhurried)
	o.Description = "The answer holds every key in the clear. Encrypt it with age, and `pilotlight restore` reads it."
	o.Responses = map[string]*huma.Response{"200": {Description: "A gzipped tar.", Content: binary(backupfile.MediaType)}}
	huma.Register(api, o, a.takeBackup)
}

func (a *API) takeBackup(ctx context.Context, _ *nothing) (*huma.StreamResponse, error) {
	if a.Store.Rack().Name == "" {
		// A daemon that has lost its data must not replace the last good backup.
		return nil, conflictf("the daemon has no rack, so there is nothing to back up")
	}
	archive, err := a.Backup()
	if err != nil {
		return nil, huma.Error500InternalServerError("cannot take a backup: " + err.Error())
	}
	// The request itself is logged only when it ends, and the keys are sent first.
	a.audit(ctx, "a backup is being sent")
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		defer archive.Close()
		ctx.SetHeader("Content-Type", backupfile.MediaType)
		ctx.SetStatus(http.StatusOK)
		if err := archive.Write(ctx.BodyWriter()); err != nil {
			a.Log.Warn("a backup was cut short", "error", err)
			// This breaks the connection, so that no client mistakes a partial backup for a complete one.
			_, w := humachi.Unwrap(ctx)
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now())
		}
	}}, nil
}
