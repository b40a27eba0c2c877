package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const stageCheckingRenewal = "checking its health"

// Certificates lists the cluster's authorities, and what each machine last reported.
func (u *Upkeep) Certificates() (all []inventory.Certificate) {
	if cluster, err := u.conn.Get(); err == nil {
		all = cluster.Authorities()
	}
	rack := u.store.Rack()
	for _, m := range u.store.Machines() {
		for _, c := range u.store.State(m.Name).Running.Certificates {
			c.Machine, c.RenewAt = m.Name, renewalTime(c, rack.Upkeep.Certificates())
			all = append(all, c)
		}
	}
	return all
}

// renewalTime returns when a certificate is due to be renewed, by the daemon or by a kubelet.
func renewalTime(c inventory.Certificate, lifetime time.Duration) time.Time {
	span := c.NotAfter.Sub(c.NotBefore)
	switch c.Name {
	case inventory.AgentCertificate:
		return time.Time{} // It is renewed with the appliance's authority, outside this package.
	case inventory.KubeletClientCertificate, inventory.KubeletServingCertificate:
		return c.NotAfter.Add(-span / 10) // At the latest; a kubelet picks a time from 70% on.
	}
	// Certificates are backdated by up to an hour, which is no part of their life.
	if span < lifetime+2*time.Hour {
		span = min(span, lifetime)
	}
	return c.NotAfter.Add(-span / 3)
}

// expiry says how close a machine's certificates are to expiring.
type expiry struct {
	// due and left describe the certificates that the daemon must renew.
	due  bool
	left time.Duration
	// kubelet is true if the kubelet has missed its own renewal, and is locked out or soon will be.
	kubelet bool
}

func expiryOf(state lifecycle.State, lifetime time.Duration, now time.Time) expiry {
	e := expiry{due: state.RenewalDue, left: lifetime}
	for _, c := range state.Running.Certificates {
		switch left := c.NotAfter.Sub(now); c.Name {
		case inventory.AgentCertificate, inventory.KubeletServingCertificate:
		case inventory.KubeletClientCertificate:
			e.kubelet = state.InCluster && state.Has(inventory.DutyNode) && left < c.NotAfter.Sub(renewalTime(c, lifetime))/2
			if e.kubelet {
				e.due, e.left = true, min(e.left, left)
			}
		default:
			e.due, e.left = e.due || now.After(renewalTime(c, lifetime)), min(e.left, left)
		}
	}
	return e
}

// RenewCertificates schedules a renewal on the named machines, or on all that hold certificates. It returns the machines' names.
func (u *Upkeep) RenewCertificates(names []string) ([]string, error) {
	holds := func(name string) bool {
		state := u.store.State(name)
		return state.IsControlPlane() || state.InEtcd
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !holds(name) }); i >= 0 {
		return nil, refusef("%s is no control plane and no member of etcd; a kubelet renews its own certificates", names[i])
	}
	var holders []string
	for _, m := range u.store.Rack().Machines {
		if holds(m.Name) && (len(names) == 0 || slices.Contains(names, m.Name)) {
			holders = append(holders, m.Name)
		}
	}
	if len(holders) == 0 {
		return nil, refusal{ErrNoCluster}
	}
	const message = "the operator asked for its certificates to be renewed"
	return holders, u.store.RecordAll(holders, inventory.EventOperator, message, func(state *lifecycle.State) error {
		state.RenewalDue, state.RenewedAt = true, time.Time{}
		return nil
	})
}

// cooldownOver keeps a chore that fails, or that does not help, from being repeated in a tight loop.
func cooldownOver(rack *inventory.Rack, state lifecycle.State, kind inventory.ChoreKind, lastDone time.Time) bool {
	if state.Failed(kind) {
		lastDone = state.Setback.Time
	}
	return time.Since(lastDone).Abs() > min(rack.Upkeep.Certificates()/10, 10*time.Minute)
}

// mayRenew is true of an idle machine. It is also true if the new certificates expired, during an outage,
// before the renewal's health check, because that check can then never pass.
func mayRenew(rack *inventory.Rack, state lifecycle.State, e expiry) bool {
	if !state.Busy() {
		return cooldownOver(rack, state, inventory.ChoreRenew, state.RenewedAt)
	}
	chore := state.Chore
	return chore.Kind == inventory.ChoreRenew && chore.Stage == stageCheckingRenewal && e.left <= 0 &&
		cooldownOver(rack, state, chore.Kind, chore.Began)
}

// beginRenewals renews one machine at a time. After a failure, the other machines wait until their certificates
// are nearly expired. A machine with expired certificates is renewed at once.
func (u *Upkeep) beginRenewals(view *clusterView) (err error) {
	lifetime := view.rack.Upkeep.Certificates()
	anotherFailed := slices.ContainsFunc(view.rack.Machines, func(m inventory.Machine) bool {
		return isCore(m) && u.store.State(m.Name).Failed(inventory.ChoreRenew) && u.agents.seenRecently(m.Name)
	})
	for _, m := range view.rack.Machines {
		c := u.agents.candidate(m)
		e := expiryOf(c.state, lifetime, time.Now())
		if !c.present || !c.state.InCluster && !c.state.InEtcd || view.cluster == nil || !mayRenew(view.rack, c.state, e) {
			continue
		}
		busy := choreUnderWay(u.store, view.rack, isCore) != nil
		hasTurn := !busy && (!anotherFailed || c.state.Failed(inventory.ChoreRenew) || e.left < lifetime/10)
		if e.kubelet && !c.state.IsControlPlane() || e.left <= 0 || e.due && hasTurn {
			chore := lifecycle.Chore{Kind: inventory.ChoreRenew}
			err = errors.Join(err, u.beginChore(chore, inventory.EventChore, "its certificates are due", m.Name))
		}
	}
	return err
}

func (u *Upkeep) renewalWorkflow() workflow {
	return workflow{
		stages: []stage{
			{name: "issuing certificates", timeout: inventory.Upkeep.Health, run: renew},
			{name: stageCheckingRenewal, timeout: inventory.Upkeep.Health, run: u.checkRefreshed},
		},
		finish: func(j job) error {
			return u.endChore(j, inventory.EventChore, "its certificates are renewed", func(state *lifecycle.State) {
				state.RenewalDue, state.RenewedAt = false, time.Now().UTC()
			})
		},
	}
}

func (j job) stamp() string { return j.chore.Began.Format(time.RFC3339Nano) }

func renew(_ context.Context, j job) error {
	return j.step(func() (protocol.Step, error) {
		// One of the two clocks would date the new certificates wrongly, or has misjudged the old ones.
		if j.waiter.skew.Abs() > 10*maxClockSkew {
			return protocol.Step{}, fatalError{fmt.Errorf("its clock and the appliance's are %s apart; set the one that is wrong",
				j.waiter.skew.Abs().Round(time.Minute))}
		}
		if (j.state.InEtcd || j.state.IsControlPlane()) && !lifecycle.MayHaveKeys(j.rack, j.Machine, j.state) {
			return protocol.Step{}, fatalError{errors.New("nothing vouches for it; see `pilotlight approve --help`")}
		}
		step, err := j.cluster.RenewalStep(j.rack, j.Machine, j.state, j.stamp())
		if err == nil && expiryOf(j.state, j.rack.Upkeep.Certificates(), time.Now()).kubelet {
			step.Kubelet, err = j.cluster.KubeletCredential(j.rack, j.Name)
		}
		return protocol.Step{Kind: protocol.Refresh, Refresh: step}, err
	})
}

func (u *Upkeep) checkRefreshed(ctx context.Context, j job) error {
	if j.state.IsControlPlane() {
		if err := j.cluster.Restarted(ctx, j.Name, j.stamp()); err != nil {
			return err
		}
	}
	return u.health.checkMachine(ctx, j.clusterView, j.candidate)
}
