package scenario

import (
	"context"
	"errors"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// ha proves that three control planes outlive the daemon, and one of their own.
var ha = Scenario{
	Name: "ha",
	Plan: rack.Plan{
		{Name: "cp1", Roles: []string{controlPlane, loadBalancer}},
		{Name: "cp2", Roles: []string{controlPlane, loadBalancer}},
		{Name: "cp3", Roles: []string{controlPlane, loadBalancer}},
		{Name: "w1", Roles: []string{worker}},
		{Name: "w2", Roles: []string{worker}},
	},
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		planes, w1, w2 := r.Machines[:3], r.Machines[3], r.Machines[4]
		var (
			first rack.Machine // the founder that loses power
			id    string
		)
		return []Step{
			{"the rack file names the endpoint, and has settings for the cluster", func() error { return writeClusterSettings(ctx, r, w1) }},
			{"all five are powered on at once, and the daemon is killed during the init", func() (err error) {
				r.PowerOn(ctx, r.Machines...)
				first, err = killDaemonDuring(ctx, r, initialising, planes)
				return err
			}},
			{"a founder loses power once its etcd runs, and the other four Nodes get Ready", func() error {
				if err := cutPowerOnceRunning(ctx, r, first, "etcd"); err != nil {
					return err
				}
				return r.Await(ctx, 8*time.Minute, func(s rack.MachineStatus) bool { return s.Phase == "ready" }, without(r.Machines, first)...)
			}},
			{"it returns, and the daemon is killed again while it joins", func() error {
				r.PowerOn(ctx, first)
				_, err := killDaemonDuring(ctx, r, joining, []rack.Machine{first})
				return err
			}},
			{"five Nodes are Ready, each after one install", func() error {
				if err := nodesReady(ctx, r, r.Machines...); err != nil {
					return err
				}
				return installedOnce(ctx, r)
			}},
			{"they are one cluster, from one init on each control plane, with three members of etcd", func() (err error) {
				if id, err = clusterID(ctx, r); err != nil {
					return err
				}
				return oneCluster(ctx, r, id, planes)
			}},
			{"the platform is deployed, and its network is Ready", func() error { return platformReady(ctx, r) }},
			{"a pod on w2 reaches a pod on w1 through a Service name", func() error { return podsTalk(ctx, r, w2, w1) }},
			{"each API server's certificate has the extra name", func() error { return certificatesHaveSAN(ctx, r, planes) }},
			{"etcd's data shows a ConfigMap's text, but not a Secret's", func() error { return secretIsSealed(ctx, r, stackedData, planes) }},
			{"the audit log has that Secret's creation", func() error { return secretIsAudited(ctx, r, planes) }},
			{"the components run with the rack file's flags and patch", func() error { return componentsAreConfigured(ctx, r, planes) }},
			{"a flood of events is cut off", func() error { return eventsAreLimited(ctx, r) }},
			{"TLS 1.2 has only the listed ciphers", func() error { return ciphersAreLimited(ctx, r) }},
			{"w1 has its group's maxPods, and w2 the default", func() error {
				return errors.Join(prints("50")(maxPods(ctx, r, w1)), prints("110")(maxPods(ctx, r, w2)))
			}},
			{"a user's kubeconfig is who it says, and has no rights", func() error { return userHasNoRights(ctx, r) }},
			{"without the holder of the virtual address, writes stop for under 10 s", func() error {
				_, err := addressFailsOver(ctx, r, planes, 10*time.Second)
				return err
			}},
			{"with the daemon off, every machine returns Ready from a power cut", func() error {
				if err := r.StopDaemon(); err != nil {
					return err
				}
				return nodesOutliveBlackout(ctx, r)
			}},
			{"deleted pods of the platform come back on other nodes", func() error { return platformPodsMove(ctx, r) }},
			{"the daemon returns to a ready rack, and installs nothing", func() error {
				if err := r.StartDaemon(ctx); err != nil {
					return err
				}
				return errors.Join(nodesReady(ctx, r, r.Machines...), installedOnce(ctx, r))
			}},
			{"a control plane is erased, and rejoins the same cluster", func() error {
				if err := rebuild(ctx, r, first); err != nil {
					return err
				}
				return oneCluster(ctx, r, id, planes)
			}},
		}
	},
}
