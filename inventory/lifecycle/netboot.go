package lifecycle

import (
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// netboot is how far a machine has come from the network, since it last enrolled or was installed.
type netboot struct {
	// Reached is the furthest milestone, and not the latest: a machine that
	// crashes and starts over must not look as if it were getting somewhere.
	Reached inventory.Event `json:"reached,omitempty"`
	At      time.Time       `json:"at,omitzero"`
	// Loaded is true if iPXE has run since the firmware last started over.
	Loaded   bool               `json:"loaded,omitempty"`
	Obstacle inventory.Obstacle `json:"obstacle,omitzero"`
}

// milestone is a step of a network boot, and what it means if nothing follows it.
type milestone struct {
	event   inventory.Event
	missing string
	cause   inventory.Cause
	reason  string
}

// milestones are in the order of a boot.
var milestones = []milestone{
	{"", "a DHCP request from its firmware", inventory.CauseNoDHCP, "nothing has been heard from any of its MACs"},
	{
		inventory.EventDHCP, "a DHCP request from its firmware", inventory.CauseBootOrder,
		"the machine asks for an address but not for a boot file, so it has booted something else",
	},
	{
		inventory.EventOffer, "its request for what was offered", inventory.CauseOfferIgnored,
		"the offer did not reach its firmware, or was ignored",
	},
	{inventory.EventLease, "the download of iPXE", inventory.CauseNoLoader, "its firmware was told the boot file, and did not fetch it"},
	{
		inventory.EventBIOSLoader, "the start of iPXE", inventory.CauseLoaderFailed,
		"the machine fetched iPXE, which then did not start or found no link",
	},
	{
		inventory.EventLoader, "the start of iPXE", inventory.CauseSecureBoot,
		"its firmware fetched iPXE and did not run it, as happens under Secure Boot",
	},
	{inventory.EventIPXE, "iPXE's request for its script", inventory.CauseNoScript, "iPXE runs, and does not reach the appliance by HTTP"},
	{inventory.EventScript, "the download of the kernel", inventory.CauseNoKernel, "iPXE has its script, and did not fetch the kernel"},
	{
		inventory.EventKernel, "the request for its Ignition config", inventory.CauseNoIgnition,
		"the machine fetched the kernel, which then did not start, ran out of memory or found no network",
	},
	{
		inventory.EventIgnition, "the enrolment of its agent", inventory.CauseNoAgent,
		"the machine fetched its Ignition config, and then Ignition failed or the agent cannot reach the appliance",
	},
}

// rankOf is -1 for an event that is no milestone.
func rankOf(event inventory.Event) int {
	return slices.IndexFunc(milestones, func(m milestone) bool { return m.event == event })
}

// passedAt returns the rank of the milestone which shows that an obstacle is gone.
func passedAt(cause inventory.Cause) int {
	switch cause {
	case "":
		return 0
	case inventory.CauseNoAddress:
		return rankOf(inventory.EventLease)
	case inventory.CauseLoaderLoop, inventory.CauseAssetMissing:
		return rankOf(inventory.EventScript)
	}
	return rankOf(inventory.EventBIOSLoader)
}

func (n *netboot) follow(e inventory.Entry) {
	if e.Event == inventory.EventStalled {
		if passedAt(e.Cause) >= passedAt(n.Obstacle.Cause) {
			n.Obstacle = inventory.Obstacle{Cause: e.Cause, Reason: e.Summary()}
		}
		return
	}
	rank := rankOf(e.Event)
	n.Loaded = n.Loaded && e.Event != inventory.EventOffer || rank >= rankOf(inventory.EventIPXE)
	if rank > rankOf(n.Reached) {
		n.Reached, n.At = e.Event, e.Time
	}
	// That iPXE asks DHCP does not show that it likes the answer.
	if rank >= passedAt(n.Obstacle.Cause) && e.Event != inventory.EventIPXE {
		n.Obstacle = inventory.Obstacle{}
	}
}

// begun reports whether firmware has been heard from, and not merely a system renewing its lease.
func (n netboot) begun() bool {
	return rankOf(n.Reached) > rankOf(inventory.EventDHCP) || n.Obstacle.Cause != ""
}

// missingStep returns the step that is missing, and why. A silence counts as a fault only once it is overdue.
func (n netboot) missingStep(mode inventory.DHCPMode, overdue bool) (missing string, o inventory.Obstacle) {
	last := milestones[max(rankOf(n.Reached), 0)]
	switch {
	case n.Obstacle.Cause == inventory.CauseLoaderLoop && mode != inventory.DHCPNone && !n.Loaded:
		// iPXE has not run, so it is the firmware that tries again.
		last = milestones[min(max(rankOf(n.Reached), rankOf(inventory.EventBIOSLoader)), rankOf(inventory.EventLoader))]
		return last.missing, inventory.Obstacle{Cause: last.cause, Reason: last.reason}
	case n.Obstacle.Cause == inventory.CauseLoaderLoop:
		return milestones[rankOf(inventory.EventIPXE)].missing, n.Obstacle
	case n.Obstacle.Cause == inventory.CauseAssetMissing:
		return "its boot into the installer", n.Obstacle
	case n.Obstacle.Cause != "":
		return last.missing, n.Obstacle
	case !overdue:
		return last.missing, inventory.Obstacle{}
	case n.Reached == "" && mode == inventory.DHCPNone:
		return "the download of iPXE", inventory.Obstacle{
			Cause:  inventory.CauseNoDHCP,
			Reason: "nothing has been heard from the machine; it is off, or the site's DHCP server does not send it here",
		}
	}
	return last.missing, inventory.Obstacle{Cause: last.cause, Reason: last.reason}
}
