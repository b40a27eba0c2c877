// Package bmc works a machine's power, light, event log and serial console, by Redfish
// or IPMI. It believes no answer: whatever it asks for, it reads back.
package bmc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// Firmware is how a machine boots.
type Firmware string

// The kinds, as Redfish spells them.
const (
	Unknown Firmware = ""
	UEFI    Firmware = "UEFI"
	Legacy  Firmware = "Legacy"
)

// Target is one machine's BMC. Its errors never hold the password.
type Target struct {
	BMC      inventory.BMC
	Password string
	Firmware Firmware
	// Timeout is how long the power may take to change, and Interval is the time between two readings.
	Timeout, Interval time.Duration
}

// NewTarget takes a machine that has a BMC, and its hardware if that is known. It contacts nothing.
func NewTarget(m inventory.Machine, hardware *inventory.Hardware, password string) Target {
	target := Target{BMC: *m.BMC, Password: password, Timeout: 30 * time.Second, Interval: time.Second}
	if m.Arch == inventory.ARM64 || hardware != nil && hardware.UEFI {
		target.Firmware = UEFI
	} else if hardware != nil {
		target.Firmware = Legacy
	}
	return target
}

// controller is a login at a BMC.
type controller interface {
	state(context.Context) (inventory.PowerState, error)
	// turn returns once the BMC has accepted the request.
	turn(ctx context.Context, to inventory.PowerState) error
	// netbootOnce is not sure if the BMC confirms only a part of the request.
	netbootOnce(context.Context, Firmware) (sure bool, err error)
	// locate returns once the light reads back as asked, or says why it cannot be read back.
	locate(ctx context.Context, on bool) (caveat string, err error)
	// health leaves out the events.
	health(context.Context) (inventory.BMCStatus, error)
	// events follows health. It returns the end of the log, oldest first, and may return a part of that with an error.
	events(context.Context) ([]inventory.HardwareEvent, error)
	logout()
}

func (t Target) connect(ctx context.Context) (controller, error) {
	if t.BMC.IPMI() {
		return connectIPMI(ctx, t)
	}
	return connectRedfish(ctx, t)
}

var (
	errLogin          = errors.New("it refuses the user name or the password")
	errSelfTest       = errors.New("the machine is in its power-on self-test")
	errNetbootIgnored = errors.New("it accepted a one-time network boot but ignored it")
)

func ignoredNetboot(readBack string) error {
	return fmt.Errorf("%w, and reads back %s; put the network first in the firmware's boot order", errNetbootIgnored, readBack)
}

// State returns whether the machine is on.
func (t Target) State(ctx context.Context) (inventory.PowerState, error) {
	c, err := t.connect(ctx)
	if err != nil {
		return "", err
	}
	defer c.logout()
	return c.state(ctx)
}

// Locate turns the chassis's identify light on or off.
func (t Target) Locate(ctx context.Context, on bool) (inventory.LocateStatus, error) {
	c, err := t.connect(ctx)
	if err != nil {
		return inventory.LocateStatus{}, err
	}
	defer c.logout()
	caveat, err := c.locate(ctx, on)
	return inventory.LocateStatus{On: on, Message: caveat}, err
}

// Switch carries out a request. A cycle is off and then on: unlike a restart,
// those can be read back, and do no harm if a datagram is sent twice.
func (t Target) Switch(ctx context.Context, request inventory.PowerRequest) (inventory.PowerStatus, error) {
	c, err := t.connect(ctx)
	if err != nil {
		return inventory.PowerStatus{}, err
	}
	defer c.logout()
	state, err := c.state(ctx)
	if err == nil && state == inventory.PowerChanging && request.Action == inventory.PowerOn {
		state, err = t.await(ctx, c, "")
	}
	switch {
	case err != nil:
		return inventory.PowerStatus{}, err
	case request.Action == inventory.PowerOn && state == inventory.PoweredOn && request.Netboot:
		return inventory.PowerStatus{}, errors.New("the machine is already on, so it would not boot; cycle it instead")
	case request.Action == inventory.PowerOn && state == inventory.PoweredOn,
		request.Action == inventory.PowerOff && state == inventory.PoweredOff:
		return inventory.PowerStatus{State: state, Message: "was already " + string(state)}, nil
	case request.Action == inventory.PowerOff:
		return inventory.PowerStatus{State: inventory.PoweredOff, Message: "powered off"}, t.turn(ctx, c, inventory.PoweredOff)
	case state == inventory.PoweredOff:
		return t.start(ctx, c, "powered on", request.Netboot)
	}

	// A BMC that will not netboot the machine must show that while the machine
	// still runs. start asks again, since IPMI forgets after a minute. A machine
	// in its self-test runs nothing yet, and may never leave it unless it is switched off.
	if request.Netboot {
		if _, err := c.netbootOnce(ctx, t.Firmware); err != nil && !errors.Is(err, errSelfTest) {
			return inventory.PowerStatus{}, err
		}
	}
	if err := t.turn(ctx, c, inventory.PoweredOff); err != nil {
		return inventory.PowerStatus{}, err
	}
	status, err := t.start(ctx, c, "powered off and on", request.Netboot)
	if err != nil {
		err = fmt.Errorf("it switched the machine off, but not on again: %w", err)
	}
	return status, err
}

func (t Target) start(ctx context.Context, c controller, message string, netboot bool) (inventory.PowerStatus, error) {
	if netboot {
		sure, err := c.netbootOnce(ctx, t.Firmware)
		// The BMC may take a moment to see that a power-off has ended the self-test.
		for deadline := time.Now().Add(t.Timeout); errors.Is(err, errSelfTest) && time.Now().Before(deadline); {
			t.pause(ctx)
			sure, err = c.netbootOnce(ctx, t.Firmware)
		}
		if err != nil {
			return inventory.PowerStatus{}, err
		}
		message += ", to boot from the network once"
		if !sure {
			message += "; the BMC reads back the network as the device, but not that the request is in force"
		}
	}
	return inventory.PowerStatus{State: inventory.PoweredOn, Message: message}, t.turn(ctx, c, inventory.PoweredOn)
}

func (t Target) turn(ctx context.Context, c controller, to inventory.PowerState) error {
	if err := c.turn(ctx, to); err != nil {
		return err
	}
	if _, err := t.await(ctx, c, to); err != nil {
		return fmt.Errorf("it accepted the request to power %s, but %w", to, err)
	}
	return nil
}

// await waits for a state or, if want is empty, for either. It bears with
// errors, since a BMC that shares the machine's port loses its link for a moment.
func (t Target) await(ctx context.Context, c controller, want inventory.PowerState) (inventory.PowerState, error) {
	deadline := time.Now().Add(t.Timeout)
	for {
		state, err := c.state(ctx)
		switch late := ctx.Err() != nil || time.Now().After(deadline); {
		case err == nil && (state == want || want == "" && state != inventory.PowerChanging):
			return state, nil
		case err != nil && (late || errors.Is(err, errLogin)):
			return "", fmt.Errorf("the power cannot be read back: %w", err)
		case late:
			return "", fmt.Errorf("the power is still %s after %s", state, t.Timeout)
		}
		t.pause(ctx)
	}
}

// readsBack asks a few times, since a BMC may answer first and write afterwards.
func (t Target) readsBack(ctx context.Context, inForce func() (bool, error)) (bool, error) {
	for range 5 {
		if done, err := inForce(); done || err != nil {
			return err == nil, err
		}
		t.pause(ctx)
	}
	return false, nil
}

func (t Target) pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(t.Interval):
	}
}
