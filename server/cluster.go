package server

import (
	"context"
	"path/filepath"
	"time"

	"github.com/pilotlight/pilotlight/platform/kube"
	"github.com/pilotlight/pilotlight/server/fetch"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/power"
	"github.com/pilotlight/pilotlight/server/push"
	"github.com/pilotlight/pilotlight/server/reconcile"
	"github.com/pilotlight/pilotlight/server/snapshots"
	"github.com/pilotlight/pilotlight/server/upkeep"
)

// assembleCluster joins the parts that build the cluster and keep it.
func (d *daemon) assembleCluster() {
	d.cluster, d.power = &kube.Connection{Store: d.store, PKIDir: d.PKIDir}, power.New(d.store)
	f := fleet.New(d.store, d.assets, d.openCluster, d.Version, d.Log)
	d.fetcher = &fetch.Fetcher{Fleet: f, Mirror: d.assets, Cluster: d.cluster}
	d.updates = fetch.NewUpdates(d.fetcher)
	d.parts = append(d.parts, d.updates.Run)
	d.pusher = &push.Pusher{Fetcher: d.fetcher}
	d.upkeep = upkeep.New(f, d.pusher, d.power, snapshots.Store{Dir: filepath.Join(d.DataDir, "snapshots")})
	d.planner = &reconcile.Planner{
		Loop: reconcile.NewLoop(f, d.upkeep, d.pusher), Authority: d.authority, CheckUnused: kube.CheckUnused,
		StatusPage: func() string { return d.statusPage },
	}
	f.Describe = d.planner.DescribeInstalled
	d.parts = append(d.parts, d.planner.Run, d.fetcher.Run, d.fetcher.Unpack, d.pusher.Run, d.upkeep.Snapshots.Run,
		d.watch((*kube.Cluster).WatchNodes, f.Schedule.PassNow), d.watch((*kube.Cluster).WatchPackages, f.Schedule.Push.Send))
}

func (d *daemon) openCluster() (*fleet.Cluster, error) {
	cluster, err := d.cluster.Open()
	if err != nil {
		return nil, err
	}
	return &fleet.Cluster{Keys: cluster, Kubernetes: cluster, Etcd: cluster.Etcd()}, nil
}

// watch calls notify at each of a watch's events, from when there is a cluster.
func (d *daemon) watch(watch func(*kube.Cluster, context.Context, func()) error, notify func()) part {
	return func(ctx context.Context) error {
		for ctx.Err() == nil {
			changed := d.store.Changed()
			if cluster, err := d.cluster.Get(); err != nil {
				fleet.Await(ctx, changed, time.After(fleet.HealthInterval))
			} else {
				_ = watch(cluster, ctx, notify) // The loop's own calls say why the API does not answer.
				fleet.Await(ctx, nil, time.After(fleet.RetryDelay))
			}
		}
		return nil
	}
}
