// Package operatorapi serves the people who run the rack: the REST API, the status page and the metrics.
package operatorapi

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/danielgtaylor/huma/v2/casing"
	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/kube"
	"github.com/pilotlight/pilotlight/server/backup"
	"github.com/pilotlight/pilotlight/server/fetch"
	"github.com/pilotlight/pilotlight/server/internal/wire"
	"github.com/pilotlight/pilotlight/server/logs"
	"github.com/pilotlight/pilotlight/server/power"
	"github.com/pilotlight/pilotlight/server/push"
	"github.com/pilotlight/pilotlight/server/support"
	"github.com/pilotlight/pilotlight/server/trust"
	"github.com/pilotlight/pilotlight/server/upkeep"
	"github.com/pilotlight/pilotlight/web"
)

// API answers operators.
type API struct {
	Store   *store.Store
	Cluster *kube.Connection
	Upkeep  *upkeep.Upkeep
	Fetcher *fetch.Fetcher
	Updates *fetch.Updates
	Pusher  *push.Pusher
	Assets  *mirror.Mirror
	Power   *power.Controller
	Logs    *logs.Relay
	Support *support.Bundler
	Tokens  *trust.Tokens
	// Checks are what a rack must pass before Apply is given it.
	Checks []inventory.Check
	Apply  func(*inventory.RackFile) ([]inventory.Change, error)
	// Preflight warns of what a rack would wait for.
	Preflight    func(context.Context, *inventory.Rack) []inventory.Problem
	Status       func() inventory.RackStatus
	Certificates func() []inventory.Certificate
	Backup       func() (*backup.Archive, error)
	Version      string
	Log          *slog.Logger

	// editing is held from reading the rack to replacing it.
	editing sync.Mutex
	// Streams are counted apart, so that readers cannot lock an admin out.
	adminStreams, readerStreams atomic.Int32
	feed                        feed
	metrics                     *metrics
}

// Handler returns the routes.
func (a *API) Handler() http.Handler {
	a.metrics = newMetrics(a)
	routes := chi.NewRouter()
	routes.Use(middleware.SetHeader("X-Content-Type-Options", "nosniff"))
	routes.Get("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	routes.Get("/readyz", a.ready)
	routes.With(a.openLocally).Get("/metrics", a.metrics.ServeHTTP)
	routes.Get("/page-token", a.pageToken)
	routes.Handle("/*", web.Handler())
	routes.Route(wire.Prefix, func(routes chi.Router) {
		routes.Use(a.authenticate)
		routes.NotFound(problem(http.StatusNotFound, "there is no such route; see "+wire.Prefix+"/openapi.json"))
		routes.MethodNotAllowed(problem(http.StatusMethodNotAllowed, "the route does not take this method"))
		api := humachi.New(routes, a.openAPIConfig())
		api.UseMiddleware(a.account, authorise(api))
		a.register(api)
	})
	return routes
}

func (a *API) openAPIConfig() huma.Config {
	config := huma.DefaultConfig("Pilotlight", a.Version)
	// The documentation page loads scripts from the internet, and the hook adds a field to every answer.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Servers = []*huma.Server{{URL: wire.Prefix}}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	return config
}

// register lists every route. One that is not marked needs an admin's token.
func (a *API) register(api huma.API) {
	const get, put, post, del = http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete

	tagged(api, get, "/rack", "Get the rack", a.getRack)
	tagged(api, put, "/rack", "Apply a rack", a.putRack, takes[inventory.Rack](api, inventory.MaxRackBytes))

	route(api, get, "/machines", "List machines", a.listMachines, forReaders)
	tagged(api, get, "/machines/{name}", "Get a machine", a.getMachine, forReaders)
	tagged(api, put, "/machines/{name}", "Create or replace a machine", a.putMachine, takes[inventory.Machine](api, maxBodyBytes))
	route(api, del, "/machines/{name}", "Delete a machine", a.deleteMachine)
	route(api, get, "/machines/{name}/timeline", "Get a timeline", a.timeline, forReaders)
	a.registerLogs(api)
	route(api, post, "/machines/{name}/install", "Permit an install", a.installMachine)
	route(api, del, "/machines/{name}/install", "Cancel an erase", a.cancelErase)
	route(api, get, "/machines/{name}/impact", "List what would be lost with a machine", a.getImpact)
	route(api, post, "/machines/{name}/approve", "Approve a machine", a.approveMachine)
	route(api, post, "/machines/{name}/replace", "Replace a machine", a.replaceMachine)
	route(api, post, "/machines/{name}/remove", "Retire a machine", a.removeMachine)
	route(api, post, "/machines/{name}/maintenance", "Start maintenance", a.startMaintenance)
	route(api, del, "/machines/{name}/maintenance", "End maintenance", a.endMaintenance)
	route(api, post, "/machines/{name}/wipe", "Wipe a retired machine", a.wipeMachine)
	route(api, del, "/machines/{name}/wipe", "Cancel a wipe", a.cancelWipe)
	route(api, get, "/machines/{name}/power", "Get the power", a.powerStatus)
	route(api, post, "/machines/{name}/power", "Switch the power", a.switchPower)
	route(api, get, "/machines/{name}/bmc", "Get the hardware health", a.bmcStatus)
	route(api, post, "/machines/{name}/locate", "Switch the identify light", a.locate)
	a.registerConsole(api)

	route(api, del, "/discovered", "Forget all discovered machines", a.forgetAllDiscovered)
	route(api, del, "/discovered/{name}", "Forget a discovered machine", a.forgetDiscovered)

	route(api, get, "/groups", "List groups", a.listGroups)
	tagged(api, get, "/groups/{name}", "Get a group", a.getGroup)
	tagged(api, put, "/groups/{name}", "Create or replace a group", a.putGroup, takes[inventory.Group](api, maxBodyBytes))
	route(api, del, "/groups/{name}", "Delete a group", a.deleteGroup)

	route(api, get, "/status", "Get the status", a.getStatus, forReaders)
	route(api, get, "/leases", "List leases", a.listLeases, forReaders)
	route(api, get, "/cluster", "Get the cluster", a.getCluster, forReaders)
	route(api, get, "/platform", "Get the platform", a.getPlatform, forReaders)
	a.registerEvents(api)
	route(api, del, "/packages/{name}", "Remove a Package", a.removePackage)
	route(api, get, "/crds", "List kept CRDs", a.listCRDs)
	route(api, del, "/crds/{name}", "Delete a kept CRD", a.deleteCRD)
	route(api, post, "/kubeconfig", "Issue a kubeconfig", a.kubeconfig)

	route(api, get, "/updates", "List updates", a.listUpdates, forReaders)
	route(api, get, "/upgrade", "Get the upgrade", a.getUpgrade, forReaders)
	route(api, get, "/upgrade/plan", "Plan an upgrade", a.planUpgrade)
	route(api, post, "/upgrade", "Start an upgrade", a.startUpgrade)
	route(api, post, "/upgrade/pause", "Pause the upgrade", a.pauseUpgrade)
	route(api, get, "/reboot", "Get the reboot", a.getReboot, forReaders)
	route(api, post, "/reboot/plan", "Plan a reboot", a.planReboot)
	route(api, post, "/reboot", "Start a reboot", a.startReboot)
	route(api, post, "/reboot/pause", "Pause the reboot", a.pauseReboot)
	route(api, post, "/reboot/resume", "Resume the reboot", a.resumeReboot)
	route(api, get, "/certificates", "List certificates", a.listCertificates, forReaders)
	route(api, post, "/certificates/renew", "Renew certificates", a.renewCertificates)
	route(api, get, "/snapshots", "List snapshots", a.listSnapshots, forReaders)
	route(api, post, "/snapshots", "Take a snapshot", a.takeSnapshot, unhurried)
	route(api, post, "/snapshots/{name}/restore", "Restore a snapshot", a.restoreSnapshot, unhurried)

	route(api, get, "/assets", "List assets", a.listAssets, forReaders)
	route(api, post, "/assets/sync", "Sync the assets", a.syncAssets)
	route(api, post, "/assets/verify", "Verify the assets", a.verifyAssets, unhurried)
	route(api, post, "/assets/prune", "Prune the assets", a.pruneAssets)
	route(api, post, "/assets/bundle", "Import a bundle", a.importBundle, unhurried, takesBundle)
	a.registerBackup(api)
	a.registerSupportBundle(api)

	route(api, get, "/whoami", "Get the caller", whoami, forReaders)
	route(api, get, "/tokens", "List tokens", a.listTokens)
	route(api, post, "/tokens", "Make a token", a.makeToken)
	route(api, del, "/tokens/{name}", "Revoke a token", a.revokeToken)
	route(api, post, "/tokens/{name}/resume", "Resume a token that a restore has suspended", a.resumeToken)
}

const maxBodyBytes = 1 << 20

type (
	nothing struct{}
	named   struct {
		Name string `path:"name"`
	}
	namedWith[T any] struct {
		Name string `path:"name"`
		Body T
	}
	withBody[T any] struct {
		Body T
	}
	withETag[T any] struct {
		ETag string `header:"ETag"`
		Body T
	}
	option func(*huma.Operation)
)

func operation(method, path, summary string, options ...option) huma.Operation {
	o := huma.Operation{Method: method, Path: path, Summary: summary, OperationID: casing.Kebab(summary), MaxBodyBytes: maxBodyBytes}
	for _, option := range options {
		option(&o)
	}
	return o
}

func route[In, Out any](api huma.API, method, path, summary string, serve func(context.Context, *In) (Out, error), options ...option) {
	huma.Register(api, operation(method, path, summary, options...), func(ctx context.Context, in *In) (*withBody[Out], error) {
		out, err := serve(ctx, in)
		return &withBody[Out]{out}, withStatus(err)
	})
}

// tagged is route, for a handler that also returns an entity tag.
func tagged[In, Out any](
	api huma.API, method, path, summary string, serve func(context.Context, *In) (Out, string, error), options ...option,
) {
	huma.Register(api, operation(method, path, summary, options...), func(ctx context.Context, in *In) (*withETag[Out], error) {
		out, tag, err := serve(ctx, in)
		if tag != "" {
			tag = `"` + tag + `"`
		}
		return &withETag[Out]{tag, out}, err
	})
}

// binary describes a body of that media type which is no JSON.
func binary(mediaType string) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}}
}
