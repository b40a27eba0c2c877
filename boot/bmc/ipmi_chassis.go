package bmc

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/bougou/go-ipmi"

	"github.com/pilotlight/pilotlight/inventory"
)

// health rates nothing as ok, since the chassis's flags leave out most parts.
func (s *ipmiSession) health(ctx context.Context) (inventory.BMCStatus, error) {
	chassis, err := s.client.GetChassisStatus(ctx)
	if err != nil {
		return inventory.BMCStatus{}, fmt.Errorf("asked for the power: %w", err)
	}
	return chassisHealth(chassis), nil
}

func chassisHealth(chassis *ipmi.GetChassisStatusResponse) inventory.BMCStatus {
	status := inventory.BMCStatus{Power: chassisPower(chassis), Locating: identifying(chassis)}
	for _, flag := range []struct {
		set  bool
		text string
	}{
		{chassis.PowerFault, "a fault in the power supply"},
		{chassis.PowerOverload, "shut down by a power overload"},
		{chassis.PowerControlFault, "the power did not switch when asked"},
		{chassis.InterLock, "shut down by a panel's interlock"},
		{chassis.ACFailed && !chassis.PowerIsOn, "off since the mains failed"},
		{chassis.CollingFanFault, "a fan has failed"},
		{chassis.DriveFault, "a drive has failed"},
	} {
		if flag.set {
			status.Health, status.Faults = inventory.HealthCritical, append(status.Faults, flag.text)
		}
	}
	return status
}

func identifying(chassis *ipmi.GetChassisStatusResponse) bool {
	return chassis.ChassisIdentifySupported && chassis.ChassisIdentifyState != ipmi.ChassisIdentifyStateOff
}

// timedIdentify is Chassis Identify without its optional second byte, which keeps the light on.
type timedIdentify struct{ ipmi.ChassisIdentifyRequest }

func (r *timedIdentify) Pack() []byte { return []byte{r.IdentifyInterval} }

func (s *ipmiSession) locate(ctx context.Context, on bool) (caveat string, err error) {
	var caveats []string
	request := ipmi.ChassisIdentifyRequest{ForceIdentifyOn: on}
	if on {
		request.IdentifyInterval = 255
	}
	err = s.client.Exchange(ctx, &request, new(ipmi.ChassisIdentifyResponse))
	if completionCode(err) != 0 {
		err = s.client.Exchange(ctx, &timedIdentify{request}, new(ipmi.ChassisIdentifyResponse))
		if on {
			caveats = append(caveats, "the BMC turns the light off after 255 seconds")
		}
	}
	if err != nil {
		return "", fmt.Errorf("asked for the identify light: %w", err)
	}
	done, err := s.target.readsBack(ctx, func() (bool, error) {
		chassis, err := s.client.GetChassisStatus(ctx)
		if err == nil && !chassis.ChassisIdentifySupported {
			caveats = append(caveats, "the BMC accepted the request, but does not report its light")
			return true, nil
		}
		return identifying(chassis) == on, err
	})
	if !done {
		return "", cmp.Or(err, errLightIgnored)
	}
	return strings.Join(caveats, "; "), nil
}
