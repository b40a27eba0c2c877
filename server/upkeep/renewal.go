package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// Certificates renews the certificates of control planes, etcd's members and locked-out kubelets.
type Certificates struct{ *engine }

// List returns the cluster's authorities, and what each machine last reported.
func (r *Certificates) List() (all []inventory.Certificate) {
	if cluster, err := r.Cluster(); err == nil {
		all = cluster.Authorities()
	}
	rack := r.Store.Rack()
	for _, m := range r.Store.Machines() {
		for _, c := range r.Store.State(m.Name).Running.Certificates {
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

// Renew schedules a renewal on the named machines, or on all that hold certificates. It returns the machines' names.
func (r *Certificates) Renew(names []string) ([]string, error) {
	holds := func(name string) bool {
		state := r.Store.State(name)
		return state.IsControlPlane() || state.InEtcd
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !holds(name) }); i >= 0 {
		return nil, refusef("%s is neither a control plane nor a member of etcd; a kubelet renews its own certificates", names[i])
	}
	var holders []string
	for _, m := range r.Store.Rack().Machines {
		if holds(m.Name) && (len(names) == 0 || slices.Contains(names, m.Name)) {
			holders = append(holders, m.Name)
		}
	}
	if len(holders) == 0 {
		return nil, refusal{lifecycle.ErrNoCluster}
	}
	const message = "the operator asked for its certificates to be renewed"
	return holders, r.Store.RecordAll(holders, inventory.EventOperator, message, func(state *lifecycle.State) error {
		state.RenewalDue, state.RenewedAt = true, time.Time{}
		return nil
	})
}

// mayRenew is true of an idle machine. It is also true if the new certificates expired, during an outage,
// before the renewal's health check, because that check can then never pass.
func mayRenew(rack *inventory.Rack, state lifecycle.State, e expiry) bool {
	if !state.Busy() {
		return cooldownOver(rack, state, inventory.ChoreRenew, state.RenewedAt)
	}
	chore := state.Chore
	return chore.Kind == inventory.ChoreRenew && chore.Stage == lifecycle.StageCheckHealth && e.left <= 0 &&
		cooldownOver(rack, state, chore.Kind, chore.Began)
}

// beginDue renews one machine at a time. After a failure, the other machines wait until their certificates
// are nearly expired. A machine with expired certificates is renewed at once.
func (r *Certificates) beginDue(view *fleet.View) (err error) {
	if view.Cluster == nil {
		return nil
	}
	lifetime := view.Rack.Upkeep.Certificates()
	anotherFailed := slices.ContainsFunc(view.Rack.Machines, func(m inventory.Machine) bool {
		return fleet.IsCore(m) && r.Store.State(m.Name).Failed(inventory.ChoreRenew) && r.Agents.SeenRecently(m.Name)
	})
	for _, m := range view.Rack.Machines {
		c := r.Machine(m)
		e := expiryOf(c.State, lifetime, time.Now())
		if c.Call == nil || !c.State.InCluster && !c.State.InEtcd || !mayRenew(view.Rack, c.State, e) {
			continue
		}
		hasTurn := e.due && r.coreAtRest(view.Rack) && (!anotherFailed || c.State.Failed(inventory.ChoreRenew) || e.left < lifetime/10)
		if e.kubelet && !c.State.IsControlPlane() || e.left <= 0 || hasTurn {
			chore := lifecycle.Chore{Kind: inventory.ChoreRenew}
			err = errors.Join(err, r.beginChore(nil, chore, inventory.EventChore, "its certificates are due", m.Name))
		}
	}
	return err
}

func (r *Certificates) workflow() workflow {
	return workflow{
		stages: []stage{
			{id: lifecycle.StageRenew, timeout: inventory.Upkeep.Health, step: renewalStep},
			{id: lifecycle.StageCheckHealth, timeout: inventory.Upkeep.Health, run: r.checkRefreshed},
		},
		finish: func(j job) error {
			return r.endChore(j, inventory.EventChore, "its certificates are renewed", func(state *lifecycle.State) {
				state.RenewalDue, state.RenewedAt = false, time.Now().UTC()
			})
		},
	}
}

// maxRenewalSkew is how far the clocks may be apart. Beyond it, one would date the new certificates wrongly, or has misjudged the old.
const maxRenewalSkew = 5 * time.Minute

func renewalStep(_ context.Context, j job) (none protocol.Step, err error) {
	if skew := j.Call.Skew.Abs(); skew > maxRenewalSkew {
		return none, fatalError{fmt.Errorf("its clock and the appliance's are %s apart; set the one that is wrong", skew.Round(time.Minute))}
	}
	if (j.State.InEtcd || j.State.IsControlPlane()) && !lifecycle.MayHaveKeys(j.Rack, j.Machine.Machine, j.State) {
		return none, fatalError{lifecycle.NotApproved(j.Name)}
	}
	step, err := j.Cluster.RenewalStep(j.Rack, j.Machine.Machine, j.State, j.stamp())
	if err == nil && expiryOf(j.State, j.Rack.Upkeep.Certificates(), time.Now()).kubelet {
		step.Kubelet, err = j.Cluster.KubeletCredential(j.Rack, j.Name)
	}
	return protocol.Step{Kind: protocol.Refresh, Refresh: step}, err
}
