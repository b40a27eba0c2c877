package main

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/boot/bmc/bmctest"
	"github.com/pilotlight/pilotlight/inventory"
)

func TestExplainNamesAPodNetworkThatIsNotReady(t *testing.T) {
	const message = "pod cilium-x on cp1: container cilium-agent runs but is not ready"
	rack := func(ready bool) inventory.RackStatus {
		return inventory.RackStatus{Platform: &inventory.PlatformStatus{Packages: []inventory.PackageStatus{
			{Name: "cozystack.metallb", Message: "not its business"},
			{Name: inventory.NetworkingPackage, Ready: ready, Message: message},
		}}}
	}
	for _, tc := range []struct {
		role  inventory.Role
		phase inventory.Phase
		rack  inventory.RackStatus
		named bool
	}{
		{inventory.ControlPlane, inventory.PhaseJoining, rack(false), true},
		// A Node stays Ready while the CNI's config is on its disk.
		{inventory.Worker, inventory.PhaseReady, rack(false), true},
		{inventory.Worker, inventory.PhaseReady, rack(true), false},
		{inventory.Worker, inventory.PhaseInstalling, rack(false), false},
		{inventory.Etcd, inventory.PhaseReady, rack(false), false},
		{inventory.Worker, inventory.PhaseReady, inventory.RackStatus{}, false},
	} {
		m := inventory.MachineView{
			Machine: inventory.Machine{Roles: []inventory.Role{tc.role}},
			Status:  inventory.MachineStatus{Phase: tc.phase},
		}
		if got := podNetworkNotice(m, tc.rack); strings.Contains(got, message) != tc.named || !tc.named && got != "" {
			t.Errorf("%s, %s: got %q", tc.role, tc.phase, got)
		}
	}
}

func TestExplainAsksTheBMCs(t *testing.T) {
	r := startBMCRack(t, bmctest.Sensor(0x0c, 0x53, "DIMM_A1"), bmctest.Event(0x0c, 0x53, 1, false))
	r.Put("power", "0")
	r.run("explain", "w1", "--bmc-timeout", "1m").ends(0, `Power: +off.*\nLast logged fault: +Memory \((DIMM_A1|sensor 0x53.*)\): Uncorrectable`)
	r.run("explain", "w1", "--bmc-timeout", "1m", "-o", "json").ends(0, `(?s)\A\{\n  "name": "w1".*"bmc": \{.*"bmcStatus": \{\s+"power": "off"`)
	r.run("explain", "w2").ends(0, `(?s)\Aw2 is new.*Power: +unknown: `)
	r.run("explain", "--group", "storage", "--bmc-timeout", "0", "-o", "json").ends(0, `\A\{\n  "items": \[\s+\{\s+"name": "w1"`)
	r.run("explain", "--all", "--bmc-timeout", "0").ends(0, `(?s)\Acp1 is new.*\n\nw1 is new.*\n\nw2 is new`)
	r.run("explain").ends(1, "choose the machines")
	r.run("explain", "w1", "--bmc-timeout", "1h").ends(1, "from 1s to 90s")
	r.start(r.token("wall", "read-only"), nil, "explain", "w1", "--bmc-timeout", "1m").ends(0, `(?s)\Aw1 is new.*needs an admin's token`)
	r.WantSet("")
}

// answerOnWrite is a BMC that answers only once something has been printed.
type answerOnWrite struct {
	bytes.Buffer
	answer func()
}

func (w *answerOnWrite) WriteString(text string) (int, error) {
	w.answer()
	return w.Buffer.WriteString(text)
}

func TestExplainLeadsWithAQuickBMCAndDoesNotWaitForASlowOne(t *testing.T) {
	machine := func(name string) explanation {
		status := inventory.MachineStatus{Phase: inventory.PhaseReady, Stale: inventory.StaleSilent}
		return explanation{MachineView: inventory.MachineView{Machine: inventory.Machine{Name: name}, Status: status}}
	}
	events := []inventory.HardwareEvent{{Severity: inventory.HealthCritical, Message: "DIMM 3 failed" + hostile}}
	answers := []chan bmcAnswer{make(chan bmcAnswer, 2), make(chan bmcAnswer, 1)}
	answers[1] <- bmcAnswer{BMCStatus: &inventory.BMCStatus{Power: inventory.PoweredOff, Health: inventory.HealthCritical, Events: events}}
	out := &answerOnWrite{answer: func() {
		answers[0] <- bmcAnswer{BMCStatus: &inventory.BMCStatus{Power: inventory.PoweredOn, Health: inventory.HealthOK, Events: events}}
	}}
	over := make(chan struct{})
	close(over)
	err := printExplanations(out, []explanation{machine("slow"), machine("quick")}, inventory.RackStatus{}, answers, over)

	want := regexp.MustCompile(`\Aslow is silent(?s:.*)\nquick is off, says its BMC.*\nPower: +off.*\nHealth: +critical\nLast logged fault: +DIMM 3 failed` +
		`(?s:.*)\nFrom the BMC of slow:\nPower: +on\nHealth: +ok\n\n.*\nundated +critical +DIMM 3 failed`)
	if err != nil || !want.MatchString(out.String()) || strings.ContainsAny(out.String(), "\x1b\u009b\u202e") {
		t.Errorf("got %v and:\n%s", err, out)
	}
}
