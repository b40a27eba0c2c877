package bmc

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/bougou/go-ipmi"

	"github.com/pilotlight/pilotlight/boot/bmc/bmctest"
	"github.com/pilotlight/pilotlight/inventory"
)

const powerSupply, memory, systemBoot = 0x08, 0x0c, 0x1d

// A busy test machine can take longer than a BMC is given.
func init() { namingLimit = time.Minute }

func TestIPMIEventsInWords(t *testing.T) {
	s := simulate(t,
		bmctest.Sensor(memory, 0x53, "DIMM_A1"),
		bmctest.Event(memory, 0x53, 1, false),
		bmctest.Event(powerSupply, 0x60, 1, false),
		bmctest.Event(powerSupply, 0x60, 1, true),
		"sel_add 0x20 0xe0 1 2 3 4 5 6 7 8 9 10 11 12 13",
	)
	s.Put("power", "0")
	status, err := s.Status(t.Context())
	must(t, err)
	for i := range status.Events {
		status.Events[i].Time = time.Time{}
	}
	want := []inventory.HardwareEvent{
		{Message: "a vendor's own record, of type 0xe0"},
		{Severity: inventory.HealthOK, Message: "Power Supply (sensor 0x60): no longer: Power Supply Failure detected"},
		{Severity: inventory.HealthCritical, Message: "Power Supply (sensor 0x60): Power Supply Failure detected", Resolved: true},
		{Severity: inventory.HealthCritical, Message: "Memory (DIMM_A1): Uncorrectable ECC / other uncorrectable memory error"},
	}
	if !slices.Equal(status.Events, want) || status.LatestFault() != 3 || status.Power != inventory.PoweredOff || status.Health != "" {
		t.Errorf("got %+v", status)
	}
}

func TestIPMIWithNoEvents(t *testing.T) {
	if status, err := simulate(t).Status(t.Context()); err != nil || len(status.Events) > 0 || status.EventsError != "" {
		t.Errorf("got %+v and %v", status, err)
	}
}

func TestTheEndOfALongSEL(t *testing.T) {
	boots := func(n int) []string { return slices.Repeat([]string{bmctest.Event(systemBoot, 1, 0, false)}, n) }
	s := simulate(t, slices.Concat(boots(3000), []string{bmctest.Event(memory, 0x53, 1, false)}, boots(20))...)
	check := func() {
		t.Helper()
		status, err := s.Status(t.Context())
		if err != nil || len(status.Events) != shownEvents+1 || status.LatestFault() != shownEvents || status.EventsError != "" {
			t.Fatalf("got %+v and %v", status, err)
		}
	}
	check()

	// This is the record at which the guess starts.
	session, err := connectIPMI(t.Context(), s.Target)
	must(t, err)
	defer session.logout()
	last, _, err := session.selRecord(t.Context(), lastRecord)
	must(t, err)
	reservation, err := session.client.ReserveSEL(t.Context())
	must(t, err)
	_, err = session.client.DeleteSELEntry(t.Context(), last.RecordID-searchedEvents+1, reservation.ReservationID)
	must(t, err)
	check()
}

func TestASilentIPMIEndsWithTheContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := ipmiAt(listenUDP(t).LocalAddr().String()).Status(ctx)
	wantError(t, err, "does not answer in time")
}

// The simulator reports none of these flags.
func TestChassisFaults(t *testing.T) {
	var chassis ipmi.GetChassisStatusResponse
	must(t, chassis.Unpack([]byte{0x08, 0x01, 0x68}))
	got, want := chassisHealth(&chassis), []string{"a fault in the power supply", "off since the mains failed", "a fan has failed"}
	if !slices.Equal(got.Faults, want) || got.Health != inventory.HealthCritical || !got.Locating {
		t.Errorf("got %+v", got)
	}
}

func TestLocateByIPMI(t *testing.T) {
	s := simulate(t)
	for on, set := range map[bool]string{true: "identify=255,1", false: "identify=0,0"} {
		status, err := s.Locate(t.Context(), on)
		if err != nil || status.On != on || status.Message != "the BMC accepted the request, but does not report its light" {
			t.Errorf("got %+v and %v", status, err)
		}
		s.WantSet(set)
	}
}
