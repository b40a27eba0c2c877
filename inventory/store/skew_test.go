package store

import (
	"testing"

	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func TestKubernetesGoesUpOneMinorAtATime(t *testing.T) {
	f := newFixture(t, "1.34.3", "1.33.4")
	f.installAll()
	f.startCluster()
	must(t, f.UpdateCluster(func(c *lifecycle.Cluster) error {
		c.Kubernetes = "1.33.4"
		return nil
	}))
	wantError(t, f.apply("1.34.3", "1.35.0"), "upgrade to a release of 1.34 first")
	wantError(t, f.apply("1.34.3", "1.33.3"), "cannot be downgraded")
	if got, want := f.plan(), "upgrade kubernetes.version[cp1 w1] [1.33.4] [1.34.3]\nin-place kubernetes.version[w2] [1.33.4] [1.34.3]"; got != want {
		t.Errorf("got %s", got)
	}

	must(t, f.apply())
	w2, _ := f.Machine("w2")
	wantError(t, f.AwaitsUpgrade(w2), "the cluster runs Kubernetes 1.33.4")
	if view, _ := f.View("cp1"); len(view.Status.Drift) > 0 || view.Status.Running.Kubernetes != "1.33.4" {
		t.Errorf("got %+v", view.Status)
	}
	// The version in the file counts for nothing until the cluster has reached it.
	wantError(t, f.apply("1.34.3", "1.35.0"), "no minor version can be skipped")
	must(t, f.apply("1.34.3", "1.33.4"))
	must(t, f.AwaitsUpgrade(w2))

	// Half way, a machine that is behind holds the next minor version up.
	must(t, f.apply())
	must(t, f.UpdateCluster(func(c *lifecycle.Cluster) error {
		c.Kubernetes = "1.34.3"
		return nil
	}))
	wantError(t, f.AwaitsUpgrade(w2), "cp1 still runs Kubernetes 1.33.4")
	wantError(t, f.apply("1.34.3", "1.35.0"), "cp1 runs 1.33.4")
	wantError(t, f.apply("1.34.3", "1.33.4"), "cannot be downgraded")
}

func TestEtcdMachinesComeByApplyAndGoOnlyOnceRetired(t *testing.T) {
	one := []string{"name: w1", "name: w1\n    roles: etcd"}
	two := append([]string{"name: w2", "name: w2\n    roles: etcd\n    address: 192.0.2.22"}, one...)
	f := newFixture(t, one...)
	f.installAll()
	f.startCluster()
	must(t, f.Amend("w1", func(s *lifecycle.State) error {
		s.InEtcd = true
		return nil
	}))
	wantError(t, f.apply(two...), "the layout of etcd")
	must(t, f.UpdateCluster(func(c *lifecycle.Cluster) error {
		c.EtcdFormed = true
		return nil
	}))
	must(t, f.apply(two...))
	wantError(t, f.apply(), "the layout of etcd")
	wantError(t, f.apply(two[:2]...), "the cluster runs on w1")
	must(t, f.Retire("w1", "gone"))
	must(t, f.apply(two[:2]...))
}
