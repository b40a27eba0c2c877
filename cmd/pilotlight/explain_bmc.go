package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

// bmcAnswer is what a BMC said, or why it did not. Both are empty if it was not asked.
type bmcAnswer struct {
	BMCStatus *inventory.BMCStatus `json:"bmcStatus,omitempty"`
	BMCError  string               `json:"bmcError,omitempty"`
}

// askBMCs returns at once. Each machine's channel gets one answer, at most a second after the timeout.
func askBMCs(ctx context.Context, daemon *client.Client, machines []inventory.MachineView, timeout time.Duration) []chan bmcAnswer {
	deadline, turns := time.Now().Add(timeout), make(chan struct{}, bmcsAtOnce)
	answers := make([]chan bmcAnswer, len(machines))
	for i, m := range machines {
		answers[i] = make(chan bmcAnswer, 1)
		if !m.Status.HasBMC || timeout == 0 {
			answers[i] <- bmcAnswer{}
			continue
		}
		go func() {
			turns <- struct{}{}
			answers[i] <- askBMC(ctx, daemon, m.Name, deadline)
			<-turns
		}()
	}
	return answers
}

func askBMC(ctx context.Context, daemon *client.Client, name string, deadline time.Time) bmcAnswer {
	left := time.Until(deadline).Round(time.Second)
	if left <= 0 {
		return bmcAnswer{BMCError: "not asked, since the other machines' BMCs took all of --bmc-timeout"}
	}
	ctx, cancel := context.WithTimeout(ctx, left+time.Second)
	defer cancel()
	status, err := daemon.BMC(ctx, name, left)
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusForbidden {
		return bmcAnswer{BMCError: "not asked, since that needs an admin's token"}
	} else if err != nil {
		return bmcAnswer{BMCError: strings.TrimPrefix(err.Error(), name+": ")}
	}
	return bmcAnswer{BMCStatus: &status}
}

// showHeadline puts what the BMC says now before what the daemon last heard.
func showHeadline(t *term.Table, m inventory.MachineView, answer bmcAnswer) {
	if bmc := answer.BMCStatus; bmc != nil && bmc.Power == inventory.PoweredOff {
		t.Row(fmt.Sprintf("%s is off, says its BMC. The daemon has it as %s: %s", m.Name, phaseOf(m.Status), m.Status.Summary())).Paint(0, term.Yellow)
		return
	}
	t.Row(fmt.Sprintf("%s is %s: %s", m.Name, phaseOf(m.Status), m.Status.Summary())).Paint(0, phaseStyle(m.Status))
}

var healthStyles = map[inventory.Health]term.Style{inventory.HealthWarning: term.Yellow, inventory.HealthCritical: term.Red}

func showBMC(t *term.Table, name string, answer bmcAnswer) {
	bmc := answer.BMCStatus
	if bmc == nil {
		if answer.BMCError != "" {
			t.Row("Power:", "unknown: "+answer.BMCError)
		}
		return
	}
	t.Row("Power:", string(bmc.Power))
	if health := string(bmc.Health); len(bmc.Faults) > 0 {
		t.Row("Health:", cmp.Or(health, "unknown")+" ("+strings.Join(bmc.Faults, "; ")+")").Paint(1, healthStyles[bmc.Health])
	} else if health != "" {
		t.Row("Health:", health).Paint(1, healthStyles[bmc.Health])
	}
	// If the BMC calls the machine healthy, a fault in its log is history.
	if i := bmc.LatestFault(); i >= 0 && bmc.Health != inventory.HealthOK {
		fault := bmc.Events[i]
		t.Row("Last logged fault:", fmt.Sprintf("%s (%s)", fault.Message, eventTime(fault))).Paint(1, healthStyles[fault.Severity])
	}
	if bmc.Locating {
		t.Row("Identify light:", "on, until `pilotlight locate "+name+" --off`")
	}
	if bmc.EventsError != "" {
		t.Row("Event log:", "not read to its end: "+bmc.EventsError)
	}
}

func eventTime(event inventory.HardwareEvent) string {
	if event.Time.IsZero() {
		return "undated"
	}
	return event.Time.Local().Format(time.DateTime)
}

// showEvents ends with the newest, as the timeline does.
func showEvents(t *term.Table, answer bmcAnswer) {
	if answer.BMCStatus == nil {
		return
	}
	t.Section(len(answer.BMCStatus.Events), "BMC'S TIME", "SEVERITY", "HARDWARE EVENT")
	for _, event := range slices.Backward(answer.BMCStatus.Events) {
		if event.Resolved {
			t.Row(eventTime(event), "resolved", event.Message)
		} else {
			t.Row(eventTime(event), cmp.Or(string(event.Severity), "-"), event.Message).Paint(1, healthStyles[event.Severity])
		}
	}
}
