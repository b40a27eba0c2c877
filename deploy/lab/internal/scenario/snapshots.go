package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

type snapshot struct {
	Name string
	Time time.Time
	Size int64
}

func snapshots(ctx context.Context, r *rack.Rack) ([]snapshot, error) {
	list, err := ask[struct{ Items []snapshot }](ctx, r, "snapshots")
	return list.Items, err
}

func takeSnapshot(ctx context.Context, r *rack.Rack) (name string, err error) {
	name, err = follow(ctx, r, "snapshots", "take")
	return strings.TrimSpace(name), err
}

// snapshotArrives waits for one that nobody asks for, and for the oldest to make room.
func snapshotArrives(ctx context.Context, r *rack.Rack, kept int) error {
	since := time.Now()
	return rack.Eventually(ctx, 3*time.Minute, func(ctx context.Context) error {
		list, err := snapshots(ctx, r)
		if err == nil && (len(list) > kept || !slices.ContainsFunc(list, func(s snapshot) bool { return s.Time.After(since) && s.Size > 0 })) {
			return fmt.Errorf("the snapshots are %+v", list)
		}
		return err
	})
}

// snapshotRestores makes a ConfigMap on either side of a snapshot, and goes back to that.
func snapshotRestores(ctx context.Context, r *rack.Rack, machines ...rack.Machine) error {
	var name string
	create := func(name string) func() error {
		return func() error { return succeeds(r.Kubectl(ctx, "create", "configmap", name)) }
	}
	return inOrder(
		create("earlier"),
		func() (err error) { name, err = takeSnapshot(ctx, r); return err },
		create("later"),
		func() error {
			return succeeds(follow(ctx, r, "snapshots", "restore", name, "--yes"))
		},
		func() error { return nodesReturn(ctx, r, machines...) },
		func() error {
			return prints("configmap/earlier")(r.Kubectl(ctx, "get", "configmaps", "earlier", "later", "--ignore-not-found", "--output=name"))
		},
	)
}
