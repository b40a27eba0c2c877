package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// probeEtcd returns the version of the machine's member, and an error unless that votes in a quorum. It changes nothing.
func (l *Loop) probeEtcd(ctx context.Context, cluster *kube.Cluster, m inventory.Machine) (version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	return cluster.Etcd(nil).Probe(ctx, l.store.Address(m))
}

// reconcileEtcdMember is [Loop.probeEtcd] for a pass. It records the version, and promotes a learner that has caught up.
func (l *Loop) reconcileEtcdMember(ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, c candidate) error {
	version, err := l.probeEtcd(ctx, cluster, c.Machine)
	if errors.Is(err, kube.ErrLearner) {
		ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
		defer cancel()
		if err = cluster.Etcd(l.etcdBeside(rack, c.Name)).Promote(ctx, l.store.Address(c.Machine)); err != nil {
			err = fmt.Errorf("%w: %w", kube.ErrLearner, err)
		}
	}
	if version = fmt.Sprintf("%.64s", version); version == "" || version == l.store.State(c.Name).EtcdVersion {
		return err
	}
	return errors.Join(err, l.store.Record(c.Name, inventory.EventRunning, "it runs etcd "+version, func(state *lifecycle.State) error {
		state.EtcdVersion = version
		return nil
	}))
}

// probeStackedEtcd keeps the control planes' versions of etcd current, and reports a member that is not healthy.
func (l *Loop) probeStackedEtcd(ctx context.Context, o *outlook) {
	if o.cluster == nil || time.Since(l.etcdProbedAt) < healthInterval {
		return
	}
	l.etcdProbedAt = time.Now()
	var probes sync.WaitGroup
	defer probes.Wait()
	for _, m := range o.rack.Topology().ControlPlanes {
		// A dead machine would hold the pass up for the whole timeout.
		if c := l.candidate(m); lifecycle.HoldsEtcd(o.rack.Topology(), c.state) && !c.state.InEtcd && l.desk.heard(m.Name) {
			probes.Go(func() {
				// A chore restarts the member on purpose, and has its own health check.
				if err := l.reconcileEtcdMember(ctx, o.rack, o.cluster, c); ctx.Err() == nil && l.choreUnderWay(o.rack, isCore) == nil {
					l.report(task{m.Name, "its etcd member is not healthy"}, err)
				}
			})
		}
	}
}

// etcdVersion returns the version that new members get, and to which an upgrade leads.
func (l *Loop) etcdVersion(rack *inventory.Rack) string {
	return l.assets.EtcdVersion(rack)
}

// etcdPath lists the versions that the machine's member has yet to run.
func (l *Loop) etcdPath(rack *inventory.Rack, state lifecycle.State) []string {
	if rack.Kubernetes == nil || !lifecycle.HoldsEtcd(rack.Topology(), state) {
		return nil
	}
	return rack.Kubernetes.EtcdPath(state.EtcdVersion, l.etcdVersion(rack))
}

// nextEtcd returns the version that the machine's member can be given by itself now, if any.
func (l *Loop) nextEtcd(rack *inventory.Rack, state lifecycle.State) string {
	if len(l.etcdPath(rack, state)) == 0 {
		return ""
	}
	var versions []string
	for _, m := range rack.Machines {
		versions = append(versions, l.store.State(m.Name).EtcdVersion)
	}
	return lifecycle.NextEtcd(rack.Kubernetes, state, l.etcdVersion(rack), versions)
}

// upgradeEtcd ends once the member answers as the version that it was given.
func (l *Loop) upgradeEtcd(ctx context.Context, j job) error {
	version := j.chore.Etcd
	if version == "" {
		return nil // An earlier release began the chore. What is left to do gets a new one.
	}
	// The member is asked first, since a record from a backup may be behind it, and a step would then take it back.
	probeErr := l.reconcileEtcdMember(ctx, j.rack, j.cluster, j.candidate)
	runs := l.store.State(j.Name).EtcdVersion
	if !inventory.Older(runs, version) {
		return probeErr
	}
	err := j.step(func() (protocol.Step, error) {
		step := protocol.UpgradeStep{EtcdImage: j.rack.Kubernetes.EtcdImage(version)}
		return protocol.Step{Kind: protocol.UpgradeEtcd, Upgrade: step}, l.quorumHolds(ctx, j)
	})
	return cmp.Or(err, probeErr, fmt.Errorf("it still runs etcd %s, and not %s", runs, version))
}

// checkEtcdRules is asked before kubeadm upgrades a stacked member. The order of
// visits sees to the same, but not for a chore that an earlier release has begun.
func (l *Loop) checkEtcdRules(j job) error {
	if through, _ := j.rack.Kubernetes.EtcdStepping(); through == "" || !stacksEtcd(j.rack, j.state) {
		return nil
	}
	for _, m := range j.rack.Topology().ControlPlanes {
		state := l.store.State(m.Name)
		if path := l.etcdPath(j.rack, state); len(path) > 1 {
			return fatal{fmt.Errorf("etcd on %s must first go from %s to %s; run `pilotlight upgrade` again", m.Name, state.EtcdVersion, path[0])}
		} else if state.IsControlPlane() && state.EtcdVersion == "" && j.unreachable == nil {
			return fmt.Errorf("etcd on %s has not said which version it runs", m.Name)
		}
	}
	return nil
}

// etcdutlImage names an image whose etcdutl suits the machine's member, or the member that it is to be.
func (l *Loop) etcdutlImage(rack *inventory.Rack, state lifecycle.State) string {
	k, target := rack.Kubernetes, l.etcdVersion(rack)
	runs := state.EtcdVersion
	if runs == "" {
		// It has not answered since an earlier release built it, and so has that release's version.
		record, _ := l.store.Cluster()
		runs = k.At(cmp.Or(state.KubernetesVersion(), record.Kubernetes, k.Version)).OldestEtcd()
	}
	through, _ := k.EtcdStepping()
	for _, version := range []string{target, through} {
		if inventory.SameMinor(version, runs) && l.assets.RequireEtcd(rack, version) == nil {
			return k.EtcdImage(version)
		}
	}
	return k.EtcdImage(runs) // The machine may still have the image that it runs.
}
