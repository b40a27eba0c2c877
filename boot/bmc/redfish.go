package bmc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/common"
	"github.com/stmcginnis/gofish/redfish"

	"github.com/pilotlight/pilotlight/inventory"
)

// redfishSystem uses Basic authentication, which every service must offer
// (DSP0266), so no crash can leave one of a BMC's few sessions taken.
type redfishSystem struct {
	target Target
	client *gofish.APIClient
	path   string
	// last is the System as it was last read.
	last *redfish.ComputerSystem
	// system is what health has read, for events to go on from.
	system resource
}

// connectRedfish binds ctx to all later requests, since gofish takes no other.
func connectRedfish(ctx context.Context, t Target) (controller, error) {
	address, err := url.Parse(t.BMC.Address)
	if err != nil {
		return nil, err
	}
	r := &redfishSystem{target: t, path: address.EscapedPath()}
	web := httpClient(t.BMC, address)
	r.client, err = gofish.ConnectContext(ctx, gofish.ClientConfig{
		Endpoint: "https://" + address.Host, HTTPClient: web,
		Username: t.BMC.Username, Password: t.Password, BasicAuth: true,
	})
	if err == nil && r.path == "" {
		r.path, err = r.onlySystem()
	}
	return r, r.explain(err)
}

func (r *redfishSystem) onlySystem() (string, error) {
	systems, err := common.GetCollection(r.client, "/redfish/v1/Systems")
	if err != nil {
		return "", err
	}
	switch paths := systems.ItemLinks; len(paths) {
	case 0:
		return "", errors.New("it has no System")
	case 1:
		return paths[0], nil
	default:
		return "", fmt.Errorf("it has %d Systems; end bmc.address with this machine's: %.500s", len(paths), strings.Join(paths, ", "))
	}
}

// logout has nothing to do: there is no session, and gofish ends each connection with its request.
func (r *redfishSystem) logout() {}

func (r *redfishSystem) read() error {
	system, err := redfish.GetComputerSystem(r.client, r.path)
	if err == nil {
		system.ODataID = r.path
		r.last = system
	}
	return r.explain(err)
}

func (r *redfishSystem) state(context.Context) (inventory.PowerState, error) {
	if err := r.read(); err != nil {
		return "", err
	}
	return powerState(r.last.PowerState)
}

func powerState(state redfish.PowerState) (inventory.PowerState, error) {
	switch state {
	case redfish.OnPowerState, redfish.PausedPowerState:
		return inventory.PoweredOn, nil
	case redfish.OffPowerState:
		return inventory.PoweredOff, nil
	case redfish.PoweringOnPowerState, redfish.PoweringOffPowerState:
		return inventory.PowerChanging, nil
	}
	return "", fmt.Errorf("it reports the power as %.40q", state)
}

// resetTypes lists the ways to each state, best first.
var resetTypes = map[inventory.PowerState][]redfish.ResetType{
	inventory.PoweredOn:  {redfish.OnResetType, redfish.ForceOnResetType, redfish.PushPowerButtonResetType},
	inventory.PoweredOff: {redfish.ForceOffResetType, redfish.GracefulShutdownResetType},
}

func (r *redfishSystem) turn(_ context.Context, to inventory.PowerState) error {
	allowed := r.last.SupportedResetTypes
	for _, way := range resetTypes[to] {
		if len(allowed) == 0 || slices.Contains(allowed, way) {
			return r.write(&r.last.Entity, func() error { return r.last.Reset(way) })
		}
	}
	return fmt.Errorf("it offers no way to power %s, only %.40q", to, allowed)
}

func (r *redfishSystem) netbootOnce(ctx context.Context, firmware Firmware) (sure bool, err error) {
	if err := r.read(); err != nil {
		return false, err
	}
	want := redfish.Boot{
		BootSourceOverrideEnabled: redfish.OnceBootSourceOverrideEnabled, BootSourceOverrideTarget: redfish.PxeBootSourceOverrideTarget,
	}
	// The mode is sent only to change it, since some BMCs lack it or will not have it written.
	if mode := r.last.Boot.BootSourceOverrideMode; mode != "" && Firmware(mode) != firmware {
		want.BootSourceOverrideMode = redfish.BootSourceOverrideMode(firmware)
	}
	inForce := func() bool {
		got := r.last.Boot
		return got.BootSourceOverrideEnabled == want.BootSourceOverrideEnabled &&
			got.BootSourceOverrideTarget == want.BootSourceOverrideTarget &&
			(want.BootSourceOverrideMode == "" || got.BootSourceOverrideMode == want.BootSourceOverrideMode)
	}
	if inForce() {
		return true, nil
	}
	if err := r.write(&r.last.Entity, func() error { return r.last.SetBoot(want) }); err != nil {
		return false, fmt.Errorf("asked for a one-time network boot, %w", err)
	}
	sure, err = r.target.readsBack(ctx, func() (bool, error) {
		err := r.read()
		return inForce(), err
	})
	if sure || err != nil {
		return sure, err
	}
	got := r.last.Boot
	return false, ignoredNetboot(fmt.Sprintf("%.20s/%.20s/%.20s",
		got.BootSourceOverrideEnabled, got.BootSourceOverrideTarget, cmp.Or(got.BootSourceOverrideMode, "-")))
}

// write sends the resource's ETag, then "*", then none. Some BMCs demand If-Match,
// and some refuse the very tag that they gave. What is written depends on
// nothing that was read, and a request that failed its precondition did nothing.
func (r *redfishSystem) write(to *common.Entity, send func() error) error {
	err := send()
	for _, etag := range []string{"*", ""} {
		refusal, ok := errors.AsType[*common.Error](err)
		if !ok || !slices.Contains([]int{http.StatusPreconditionFailed, http.StatusPreconditionRequired}, refusal.HTTPReturnedStatusCode) {
			break
		}
		to.SetETag(etag)
		err = send()
	}
	return r.explain(err)
}

// explain replaces gofish's errors, which hold the whole of the BMC's answer.
func (r *redfishSystem) explain(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return explainTransport(failed)
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return errors.New("its answer is not Redfish; try ipmi://")
	}
	refusal, ok := errors.AsType[*common.Error](err)
	if !ok {
		return err
	}
	status := refusal.HTTPReturnedStatusCode
	if status == http.StatusUnauthorized {
		return errLogin
	}
	var said string
	if len(refusal.ExtendedInfos) > 0 {
		said = cmp.Or(refusal.ExtendedInfos[0].Message, refusal.ExtendedInfos[0].MessageID)
	} else if refusal.Code != "" || status == 0 {
		said = refusal.Message
	}
	if said != "" {
		said = fmt.Sprintf(": %q", r.target.clean(said))
	}
	return fmt.Errorf("it answered %d %s%s", status, http.StatusText(status), said)
}
