package operatorapi

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// Conditions make a write depend on what the writer last read. It is exported only so that huma finds its fields.
type Conditions struct {
	IfMatch     string `header:"If-Match" doc:"Write only if this is still the ETag."`
	IfNoneMatch string `header:"If-None-Match" enum:"*" doc:"Write only if there is none yet."`
}

// check compares with the current ETag, which is empty if the resource does not exist.
func (c Conditions) check(tag string) error {
	matches := func(offered string) bool {
		offered = strings.Trim(offered, `" `)
		return tag != "" && (offered == "*" || offered == tag)
	}
	switch {
	case c.IfMatch != "" && !slices.ContainsFunc(strings.Split(c.IfMatch, ","), matches):
		return huma.Error412PreconditionFailed("someone else has changed the resource since it was read; nothing was changed, so try again")
	case c.IfNoneMatch != "" && tag != "":
		return huma.Error412PreconditionFailed("the resource exists already; nothing was changed")
	}
	return nil
}

// tagOf covers what can be written, and so not a status.
func tagOf(value any) string {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(value)
	return fmt.Sprintf("%x", digest.Sum(nil)[:12])
}

// rackTag is empty until there is a rack.
func rackTag(rack *inventory.Rack) string {
	if rack.Name == "" {
		return ""
	}
	return tagOf(rack.WithoutPasswords())
}

// takes leaves the body to the rack file's own reader, which finds every fault at once.
func takes[T any](api huma.API, limit int64) option {
	return func(o *huma.Operation) {
		schema := api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
		o.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{"application/json": {Schema: schema}}}
		o.SkipValidateBody, o.MaxBodyBytes, o.BodyReadTimeout = true, limit, time.Minute
	}
}

func (a *API) getRack(context.Context, *nothing) (*inventory.Rack, string, error) {
	rack := a.Store.Rack()
	return rack.WithoutPasswords().WithoutInherited(), rackTag(rack), nil
}

type rackRequest struct {
	Conditions
	DryRun            bool   `query:"dryRun" doc:"Only say what would change. The ETag is then that of the rack which was compared."`
	Prune             bool   `query:"prune" doc:"Agree to drop installed machines that are not retired."`
	ReplacePodNetwork bool   `query:"replacePodNetwork" doc:"Agree to change the pod network of a running cluster."`
	RawBody           []byte `contentType:"application/yaml"`
}

func (a *API) putRack(ctx context.Context, in *rackRequest) (wire.Applied, string, error) {
	file, err := rackfile.EditRules(a.Store.Rack(), a.Checks...).Parse("", in.RawBody)
	if err != nil {
		return wire.Applied{}, "", rackError(http.StatusUnprocessableEntity, err, "")
	}
	file.Consent = inventory.Consent{Prune: in.Prune, ReplacePodNetwork: in.ReplacePodNetwork}
	apply, applied := a.Apply, wire.Applied{Warnings: file.Warnings}
	if in.DryRun {
		apply, applied.Preflight = a.Store.Plan, a.Preflight(ctx, file.Rack.WithPasswordsOf(a.Store.Rack()))
	}

	a.editing.Lock()
	defer a.editing.Unlock()
	if err := in.check(rackTag(a.Store.Rack())); err != nil {
		return wire.Applied{}, "", err
	}
	changes, err := apply(file)
	applied.Changes = append([]inventory.Change{}, changes...)
	return applied, rackTag(a.Store.Rack()), rackError(http.StatusConflict, err, "")
}

// rackError names each bad field. body is the path in the rack of what was sent.
func rackError(status int, err error, body string) error {
	problems, ok := errors.AsType[inventory.Problems](err)
	if !ok {
		return err
	}
	var details []error
	for _, p := range problems {
		if p.Warning {
			continue
		}
		if p.File != "" {
			p.Path, p.Message = "files."+p.File, p.String()
		}
		location := "rack." + p.Path // The fault shows elsewhere, as in a machine whose group is deleted.
		if below, inside := strings.CutPrefix(p.Path+".", body+"."); body == "" {
			location = "body." + p.Path
		} else if inside {
			location = strings.TrimSuffix("body."+below, ".")
		}
		details = append(details, &huma.ErrorDetail{Location: location, Message: p.Message})
	}
	return huma.NewError(status, fmt.Sprintf("%d problem(s) in the rack; nothing was changed", problems.Errors()), details...)
}
