package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// Status returns the state of the assets, the cluster and the platform.
func (c *Client) Status(ctx context.Context) (inventory.RackStatus, error) {
	return get[inventory.RackStatus](ctx, c, "/status")
}

// Leases returns the pools' addresses that are in use.
func (c *Client) Leases(ctx context.Context) ([]inventory.LeaseView, error) {
	return list[inventory.LeaseView](ctx, c, "/leases")
}

// Rack returns the rack, with the files that it refers to.
func (c *Client) Rack(ctx context.Context) (*inventory.Rack, error) {
	return get[*inventory.Rack](ctx, c, "/rack")
}

// Plan is what applying a rack would change.
type Plan struct {
	// Changes include those that would be refused.
	Changes []inventory.Change
	// Preflight warns of the assets and machines that the rack would wait for.
	Preflight inventory.Problems

	file *inventory.RackFile
	tag  string
}

// Plan says what applying the file would change. Errors in the file are an [inventory.Problems].
func (c *Client) Plan(ctx context.Context, file *inventory.RackFile) (Plan, error) {
	planned, tag, err := c.putRack(ctx, file, true, "")
	return Plan{planned.Changes, file.Locate(planned.Preflight), file, tag}, err
}

// ApplyPlan replaces the rack, all or nothing, unless that has changed since the plan was made.
// Changes that are refused are an [inventory.Problems].
func (c *Client) ApplyPlan(ctx context.Context, plan Plan) ([]inventory.Change, error) {
	if plan.file == nil {
		return nil, errors.New("the plan was not made by Client.Plan")
	}
	applied, _, err := c.putRack(ctx, plan.file, false, plan.tag)
	return applied.Changes, err
}

func (c *Client) putRack(ctx context.Context, file *inventory.RackFile, dryRun bool, tag string) (wire.Applied, string, error) {
	query := url.Values{}
	for name, set := range map[string]bool{
		"dryRun": dryRun, "prune": file.Consent.Prune, "replacePodNetwork": file.Consent.ReplacePodNetwork,
	} {
		if set {
			query.Set(name, "true")
		}
	}
	path := strings.TrimSuffix("/rack?"+query.Encode(), "?")
	applied, tag, err := callTagged[wire.Applied](ctx, c, request{method: http.MethodPut, path: path, body: file.WithPasswords(), tag: tag})
	if refusal, ok := errors.AsType[*Error](err); ok && len(refusal.Fields) > 0 && refusal.Status < http.StatusInternalServerError {
		var problems inventory.Problems
		for _, field := range refusal.Fields {
			problems = append(problems, inventory.Problem{Path: strings.TrimPrefix(field.Location, "body."), Message: field.Message})
		}
		err = file.Locate(problems)
	}
	return applied, tag, err
}

// RemovePackage has a Package uninstalled. It refuses one that the rack turns on, or that others depend on.
func (c *Client) RemovePackage(ctx context.Context, name string) error {
	_, err := del[inventory.PackageStatus](ctx, c, "/packages/"+url.PathEscape(name))
	return err
}

// KeptCRDs lists the CRDs that removed Packages and components have left behind.
func (c *Client) KeptCRDs(ctx context.Context) ([]inventory.KeptCRD, error) {
	return list[inventory.KeptCRD](ctx, c, "/crds")
}

// DeleteCRD deletes a kept CRD and every object of its kind. It refuses if there are more than maxObjects.
func (c *Client) DeleteCRD(ctx context.Context, name string, maxObjects int) (inventory.KeptCRD, error) {
	path := fmt.Sprintf("/crds/%s?objects=%d", url.PathEscape(name), maxObjects)
	return del[inventory.KeptCRD](ctx, c, path)
}
