package bmc

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// redfishSystem uses Basic authentication, which every service must offer
// (DSP0266), so no crash can leave one of a BMC's few sessions taken.
type redfishSystem struct {
	// ctx bounds every request. A redfishSystem lasts for one call of a Target.
	ctx     context.Context
	target  Target
	client  *http.Client
	address *url.URL
	path    string
	// system is what health has read, for events to go on from.
	system resource
}

// powerControls is all that switching reads of a System, so that no other property can get in its way.
type powerControls struct {
	etags
	PowerState string
	Actions    struct {
		Reset struct {
			Target string
			Types  []string `json:"ResetType@Redfish.AllowableValues"`
		} `json:"#ComputerSystem.Reset"`
	}
}

func connectRedfish(ctx context.Context, t Target) (controller, error) {
	address, err := url.Parse(t.BMC.Address)
	if err != nil {
		return nil, err
	}
	r := &redfishSystem{ctx: ctx, target: t, client: httpClient(t.BMC, address), address: address, path: address.EscapedPath()}
	// The root needs no login, so a host that does not serve it never gets the password.
	if _, err = get[struct{}](r, serviceRoot); err == nil && r.path == "" {
		r.path, err = r.onlySystem()
	}
	return r, err
}

func (r *redfishSystem) onlySystem() (string, error) {
	systems, err := get[struct{ Members []link }](r, serviceRoot+"Systems")
	if err != nil {
		return "", err
	}
	switch paths := collect.Map(systems.Members, func(l link) string { return l.Path }); len(paths) {
	case 0:
		return "", errors.New("it has no System")
	case 1:
		return paths[0], nil
	default:
		return "", fmt.Errorf("it has %d Systems; end bmc.address with this machine's: %.500s", len(paths), strings.Join(paths, ", "))
	}
}

// logout has nothing to do: there is no session, and each connection ends with its request.
func (r *redfishSystem) logout() {}

func (r *redfishSystem) state(context.Context) (inventory.PowerState, error) {
	system, err := get[powerControls](r, r.path)
	if err != nil {
		return "", err
	}
	return powerState(system.PowerState)
}

func powerState(state string) (inventory.PowerState, error) {
	switch state {
	case "On", "Paused":
		return inventory.PoweredOn, nil
	case "Off":
		return inventory.PoweredOff, nil
	case "PoweringOn", "PoweringOff":
		return inventory.PowerChanging, nil
	}
	return "", fmt.Errorf("it reports the power as %.40q", state)
}

// resetTypes lists the ways to each state, best first.
var resetTypes = map[inventory.PowerState][]string{
	inventory.PoweredOn:  {"On", "ForceOn", "PushPowerButton"},
	inventory.PoweredOff: {"ForceOff", "GracefulShutdown"},
}

func (r *redfishSystem) turn(ctx context.Context, to inventory.PowerState) error {
	err := r.retry(writeTries, func() error { return r.reset(to) })
	switch {
	case refusedWith(err, http.StatusBadRequest, http.StatusConflict):
		// iDRAC and iLO refuse to switch a machine that has got there meanwhile.
		if state, _ := r.state(ctx); state == to {
			return nil
		}
	case hungUp(err), errors.Is(err, errLate):
		// A BMC that shares the machine's port may lose its answer with the link.
		if _, unchanged := r.target.await(ctx, r, to); unchanged == nil {
			return nil
		}
	}
	return err
}

// reset reads the power first, since PushPowerButton would switch off a machine that has come on.
func (r *redfishSystem) reset(to inventory.PowerState) (err error) {
	var system powerControls
	if system.header, err = r.fetch(r.path, &system); err != nil {
		return err
	}
	if state, _ := powerState(system.PowerState); state == to || to == inventory.PoweredOn && system.PowerState == "PoweringOn" {
		return nil
	}
	action := system.Actions.Reset
	for _, way := range resetTypes[to] {
		if action.Target != "" && (len(action.Types) == 0 || slices.Contains(action.Types, way)) {
			return r.write(http.MethodPost, action.Target, system.etags, struct{ ResetType string }{way})
		}
	}
	return fmt.Errorf("it offers no way to power %s, only %.40q", to, action.Types)
}
