package operatorapi

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// Only certificates have a series for each machine. No other label grows with the rack.
func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("pilotlight_"+name, help, labels, nil)
}

var (
	buildInfo          = describe("build_info", "Always 1.", "version")
	machinesByPhase    = describe("machines", "Machines in each phase, as last known.", "phase")
	machinesStuck      = describe("machines_stuck", "Machines that have a diagnosis.", "cause")
	machinesOverdue    = describe("machines_overdue", "Machines that are past their phase's deadline.")
	machinesSilent     = describe("machines_silent", "Machines whose agents should be calling, and are not.")
	machinesAlarmed    = describe("machines_alarmed", "Machines that something has posed as in the last week.")
	machinesDrifted    = describe("machines_drifted", "Machines whose disks differ from the rack file.")
	driftWaiting       = describe("drift_waiting", "Machines whose drift waits for an upgrade, or for a reinstall.", "for")
	machinesEraseArmed = describe("machines_erase_armed",
		"Machines whose disk is erased at their next network boot, or once they have left the cluster.")
	machinesDropped       = describe("machines_dropped", "Installed machines that the rack file no longer lists.")
	machinesInMaintenance = describe("machines_in_maintenance", "Machines in maintenance, which are not counted as stuck, silent, set back or waiting.")
	rebootHalted          = describe("reboot_halted", "Whether the latest reboot has stopped at a failure.")
	assetsByState         = describe("assets", "Assets that the rack needs.", "state")
	clusterReady          = describe("cluster_ready", "Whether the Kubernetes API answers. Absent without Kubernetes.")
	packagesByHealth      = describe("packages", "The platform's Packages.", "ready")
	poolsFull             = describe("pools_full", "Address pools with nothing left.")
	dropped               = describe("dropped_total", "Packets and requests from machines that were malformed or refused.", "protocol")
	certificateExpiry     = describe("certificate_expiry_timestamp_seconds", "When a certificate expires.", "name", "machine")
	machinesSetBack       = describe("machines_set_back", "Machines whose last renewal, upgrade or other upkeep has failed.")
	upgradeHalted         = describe("upgrade_halted", "Whether the latest upgrade has stopped at a failure.")
	unrestorable          = describe("etcd_unrestorable", "Whether a member of etcd could not restore a snapshot. Absent without Kubernetes.")
	lastSnapshot          = describe("etcd_snapshot_timestamp_seconds",
		"When the latest snapshot of etcd was taken, or 0. Absent without Kubernetes.")
)

// metrics reads the rack at each scrape, so it cannot fall out of step.
type metrics struct {
	http.Handler
	api             *API
	requests        *prometheus.CounterVec
	unauthenticated prometheus.Counter
}

func newMetrics(api *API) *metrics {
	m := &metrics{
		api: api,
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "pilotlight_api_requests_total", Help: "Requests to the operator API that had a token.",
		}, []string{"operation", "code"}),
		unauthenticated: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "pilotlight_api_unauthenticated_total", Help: "Requests to the operator API without a valid token.",
		}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, m.requests, m.unauthenticated, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.Handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

// Describe sends nothing, since which series there are depends on the rack.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	gauge(buildInfo, 1, m.api.Version)
	collectMachines(gauge, m.api.Store.Views())
	status := m.api.Status()
	collectRack(gauge, status)
	collectUpdates(gauge, m.api.Updates.Known())
	for _, c := range m.api.Certificates() {
		gauge(certificateExpiry, int(c.NotAfter.Unix()), c.Name, c.Machine)
	}
	for protocol, count := range status.Dropped {
		out <- prometheus.MustNewConstMetric(dropped, prometheus.CounterValue, float64(count), protocol)
	}
}

type gaugeFunc func(desc *prometheus.Desc, value int, labels ...string)

func collectMachines(gauge gaugeFunc, views []inventory.MachineView) {
	phases, causes := map[inventory.Phase]int{}, map[inventory.Cause]int{}
	for _, m := range views {
		phases[m.Status.Phase]++
		if m.Status.Diagnosis != nil {
			causes[m.Status.Diagnosis.Cause]++
		}
	}
	for _, phase := range lifecycle.Phases() {
		gauge(machinesByPhase, phases[phase], string(phase))
	}
	for cause, count := range causes {
		gauge(machinesStuck, count, string(cause))
	}
	gauge(machinesOverdue, collect.Count(views, func(m inventory.MachineView) bool { return m.Status.Overdue }))
	gauge(machinesEraseArmed, collect.Count(views, func(m inventory.MachineView) bool { return m.Status.Erase != nil || m.Status.Wipe.UnderWay() }))
	gauge(machinesDropped, collect.Count(views, func(m inventory.MachineView) bool { return m.Status.Dropped }))
	gauge(machinesAlarmed, collect.Count(views, func(m inventory.MachineView) bool { return m.Status.Alarm != nil }))
	inService := collect.Filter(views, func(m inventory.MachineView) bool { return m.Status.Maintenance == nil })
	gauge(machinesInMaintenance, len(views)-len(inService))
	gauge(machinesSetBack,
		collect.Count(inService, func(m inventory.MachineView) bool { return m.Status.Setback != nil && !m.Status.Setback.Lapses() }))
	gauge(machinesDrifted, collect.Count(views, func(m inventory.MachineView) bool { return len(m.Status.Drift) > 0 }))
	gauge(driftWaiting, collect.Count(inService, func(m inventory.MachineView) bool { return len(m.Status.DriftInPlace()) > 0 }), "upgrade")
	gauge(driftWaiting, collect.Count(inService, func(m inventory.MachineView) bool { return len(m.Status.Reinstall) > 0 }), "reinstall")
}

func collectRack(gauge gaugeFunc, status inventory.RackStatus) {
	ready := collect.Count(status.Assets, func(a inventory.AssetStatus) bool { return a.Ready })
	failed := collect.Count(status.Assets, func(a inventory.AssetStatus) bool { return a.Failed })
	gauge(assetsByState, ready, "ready")
	gauge(assetsByState, failed, "failed")
	gauge(assetsByState, len(status.Assets)-ready-failed, "pending")
	gauge(machinesSilent, len(status.Silent))
	gauge(poolsFull, len(status.FullPools))
	gauge(upgradeHalted, map[bool]int{true: 1}[status.Upgrade == inventory.UpgradeHalted])
	gauge(rebootHalted, map[bool]int{true: 1}[status.Reboot == inventory.UpgradeHalted])
	if status.Cluster == nil {
		return
	}
	gauge(clusterReady, map[bool]int{true: 1}[status.Cluster.Ready])
	gauge(unrestorable, map[bool]int{true: 1}[status.Unrestorable])
	if status.Snapshot == nil {
		gauge(lastSnapshot, 0)
	} else {
		gauge(lastSnapshot, int(status.Snapshot.Time.Unix()))
	}
	healthy := collect.Count(status.Platform.Packages, func(p inventory.PackageStatus) bool { return p.Ready })
	gauge(packagesByHealth, healthy, "true")
	gauge(packagesByHealth, len(status.Platform.Packages)-healthy, "false")
}
