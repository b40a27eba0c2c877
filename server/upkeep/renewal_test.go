package upkeep

import (
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

func TestWhenCertificatesAreDue(t *testing.T) {
	const day, year = 24 * time.Hour, 365 * 24 * time.Hour
	issued := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, tc := range []struct {
		name                    string
		issuedFor, setting, age time.Duration
		due, kubelet            bool
	}{
		{"apiserver", year, year, 240 * day, false, false},
		{"apiserver", year, year, 245 * day, true, false},
		{"apiserver", year, 10 * year, 240 * day, false, false},
		{"apiserver", year, time.Hour, 245 * day, true, false},
		{"etcd-member", 6 * time.Minute, 6 * time.Minute, 3 * time.Minute, false, false},
		{"etcd-member", 6 * time.Minute, 6 * time.Minute, 5 * time.Minute, true, false},
		{inventory.KubeletClientCertificate, year, year, 335 * day, false, false},
		{inventory.KubeletClientCertificate, year, year, 350 * day, true, true},
		{inventory.KubeletServingCertificate, year, year, 2 * year, false, false},
	} {
		state := lifecycle.State{
			InCluster: true, InstalledAt: issued, Installation: &lifecycle.Installation{Duties: []inventory.Duty{inventory.DutyNode}},
		}
		state.Running.Certificates = []inventory.Certificate{
			{Name: tc.name, NotBefore: issued.Add(-time.Hour), NotAfter: issued.Add(tc.issuedFor)},
		}
		if got := expiryOf(state, tc.setting, issued.Add(tc.age)); got.due != tc.due || got.kubelet != tc.kubelet {
			t.Errorf("%+v: got %+v", tc, got)
		}
	}
}

func TestARenewalThatAnOutageOutlastsBeginsAgain(t *testing.T) {
	longAgo := time.Now().AddDate(-2, 0, 0)
	for _, c := range []struct {
		chore lifecycle.Chore
		left  time.Duration
		want  bool
	}{
		{lifecycle.Chore{Kind: inventory.ChoreRenew, Stage: lifecycle.StageCheckHealth, Began: longAgo}, -time.Hour, true},
		{lifecycle.Chore{Kind: inventory.ChoreRenew, Stage: lifecycle.StageCheckHealth, Began: longAgo}, time.Hour, false},
		{lifecycle.Chore{Kind: inventory.ChoreRenew, Stage: lifecycle.StageCheckHealth, Began: time.Now()}, -time.Hour, false},
		{lifecycle.Chore{Kind: inventory.ChoreUpgrade, Stage: lifecycle.StageCheckHealth, Began: longAgo}, -time.Hour, false},
	} {
		if got := mayRenew(new(inventory.Rack), lifecycle.State{Chore: c.chore}, expiry{left: c.left}); got != c.want {
			t.Errorf("%+v with %s left: got %t", c.chore, c.left, got)
		}
	}
}

// The restore may have taken over from a renewal, whose control plane is still restarting.
func TestNoRenewalBeginsJustAfterARestoreHasFailed(t *testing.T) {
	for ago, want := range map[time.Duration]bool{time.Second: false, time.Hour: true} {
		f := newFixture(t)
		f.amend("cp1", func(state *lifecycle.State) {
			state.RenewalDue, state.Setback = true, &inventory.Setback{Kind: inventory.ChoreRestore, Time: time.Now().Add(-ago)}
		})
		f.Agents.Arrive(&fleet.Call{Name: "cp1", Key: "key"})
		if must(t, f.Certificates.beginDue(f.view())); f.Store.State("cp1").Busy() != want {
			t.Errorf("%s after it, a renewal has begun: %t", ago, !want)
		}
	}
}
