package reconcile

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// probeTimeout is ample on a rack's own network.
const probeTimeout = 2 * time.Second

// initialise has one control plane start the cluster, once. It returns nil if the cluster is
// initialised, and otherwise an error that says what it is waiting for.
func (ms *Membership) initialise(ctx context.Context, rack *inventory.Rack, record lifecycle.Cluster, etcdErr error) error {
	if record.Initialised() {
		return nil
	}
	if record.Initialiser != "" && ms.store.State(record.Initialiser).InCluster {
		return ms.store.UpdateCluster(func(record *lifecycle.Cluster) error {
			record.InitialisedAt = time.Now().UTC()
			return nil
		})
	}
	missing := cmp.Or(etcdErr, ms.checkBalancerUp(rack))
	owner := rack.Topology().Owner
	// The first control plane that is ready runs kubeadm init. After that, only the same machine may try again.
	for _, m := range rack.Topology().ControlPlanes {
		switch c := ms.agents.candidate(m); {
		case cmp.Or(record.Initialiser, m.Name) != m.Name || !ms.readyForKubeadm(rack, c):
		case owner != "" && owner != m.Name:
			ms.store.Note(m.Name, inventory.EventDelayed, "waiting for "+owner+", whose address is the endpoint")
		case missing != nil:
			ms.store.NoteError(m.Name, inventory.EventDelayed, missing)
		default:
			if err := ms.sendInit(ctx, rack, c, record); err != nil {
				ms.store.NoteError(m.Name, inventory.EventHeld, err)
				ms.schedule.retry()
			}
			return fmt.Errorf("waiting for %s to initialise the cluster", m.Name)
		}
	}
	return cmp.Or(missing, fmt.Errorf("waiting for %s to initialise the cluster", cmp.Or(record.Initialiser, "a control plane")))
}

// checkBalancerUp returns nil if the rack needs no load balancer, or at least one is up.
func (ms *Membership) checkBalancerUp(rack *inventory.Rack) error {
	balancers := rack.Topology().Balancers
	up := func(m inventory.Machine) bool {
		state := ms.store.State(m.Name)
		return state.Configured+state.Unconfigured != "" // HAProxy runs even if something else has failed.
	}
	if len(balancers) > 0 && !slices.ContainsFunc(balancers, up) {
		return errors.New("waiting for a load balancer")
	}
	return nil
}

func (ms *Membership) sendInit(ctx context.Context, rack *inventory.Rack, c candidate, record lifecycle.Cluster) error {
	// On a retry, what answers at the endpoint is the attempt that failed.
	if record.Initialiser != c.Name {
		if err := ms.claimCluster(ctx, rack, record, func(record *lifecycle.Cluster) { record.Initialiser = c.Name }); err != nil {
			return err
		}
	}
	cluster, err := ms.conn.open()
	if err != nil {
		return err
	}
	step, err := cluster.InitStep(rack, c.Machine, c.state.Installation.Address, ms.assets.EtcdVersion(rack))
	if err != nil {
		return err
	}
	return ms.send(rack, c, "initialising the cluster", protocol.Step{Kind: protocol.Init, Kubeadm: step})
}

// claimCluster records a claim to build the cluster, unless anything suggests that a cluster exists already.
func (ms *Membership) claimCluster(
	ctx context.Context, rack *inventory.Rack, record lifecycle.Cluster, claim func(*lifecycle.Cluster),
) error {
	endpoint, addr := ms.store.Endpoint()
	if endpoint == (inventory.Endpoint{}) {
		return errors.New("the endpoint is the load balancer's address, and that has none yet")
	}
	if err := ms.checkNoCluster(ctx, rack, record, endpoint.At(addr)); err != nil {
		return inventory.CauseSecondCluster.Errorf("refusing to start a second cluster: %v", err)
	}
	image, err := ms.assets.OwnImage()
	if err != nil {
		return err
	}
	return ms.store.UpdateCluster(func(record *lifecycle.Cluster) error {
		if !sameClusterSettings(ms.store.Rack(), rack) {
			return errors.New("the rack has just changed")
		}
		record.BeganAt = cmp.Or(record.BeganAt, time.Now().UTC())
		record.Endpoint, record.Address, record.ControllerImage = endpoint, addr, image
		record.ControllerBuild = ms.versions.target(rack).Build
		claim(record)
		return nil
	})
}

// sameClusterSettings ignores workers and groups, so that frequent edits to them do not delay the cluster's creation.
func sameClusterSettings(a, b *inventory.Rack) bool {
	settings := func(r *inventory.Rack) []any {
		return []any{r.Name, r.Enrolment, r.Network, r.Kubernetes, r.Topology()}
	}
	return reflect.DeepEqual(settings(a), settings(b))
}

// checkNoCluster checks the store and every machine's report as well as the endpoint, since a silent endpoint proves nothing.
func (ms *Membership) checkNoCluster(
	ctx context.Context, rack *inventory.Rack, record lifecycle.Cluster, endpoint inventory.Endpoint,
) error {
	if err := checkNoUnknownCluster(ms.store, rack, record); err != nil {
		return err
	}
	return checkEndpointUnused(ctx, endpoint)
}

// checkNoUnknownCluster returns an error if anything suggests a cluster that this database has not started.
func checkNoUnknownCluster(db *store.Store, rack *inventory.Rack, record lifecycle.Cluster) error {
	keys := db.KeyPath(clusterKey)
	if _, err := os.Stat(keys); record.BeganAt.IsZero() && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s belongs to one that this database does not know; put the database back or, if that cluster is gone, "+
			"remove the file", keys)
	}
	for _, m := range rack.Machines {
		state := db.State(m.Name)
		if state.InCluster || state.InEtcd && !record.EtcdBegun {
			return fmt.Errorf("%s says that it is in one", m.Name)
		}
		if state.Unmanaged() {
			return fmt.Errorf("%s was installed before this database began, and may be in one", m.Name)
		}
		unknownFlatcar := state.Installs == 0 && state.Permit == nil && state.Hardware != nil &&
			slices.ContainsFunc(state.Hardware.Disks, func(d inventory.Disk) bool { return d.Flatcar })
		if unknownFlatcar && (m.Has(inventory.ControlPlane) || m.Has(inventory.Etcd)) {
			return fmt.Errorf("the Flatcar on a disk of %s may belong to one; if not, run `pilotlight install %[1]s --erase`", m.Name)
		}
	}
	return nil
}

// checkEndpointUnused makes a TLS handshake, because a balancer accepts TCP connections even when it has no server behind it.
func checkEndpointUnused(ctx context.Context, endpoint inventory.Endpoint) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// Nothing is sent, and anyone's certificate is reason enough to stop.
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}
	conn, err := dialer.DialContext(ctx, "tcp", endpoint.HostPort())
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved {
		return fmt.Errorf("cannot look for one at %s, which has no address in DNS; add it there, or set kubernetes.balancer.address",
			endpoint.Host())
	} else if err != nil {
		return nil
	}
	conn.Close()
	return fmt.Errorf("something answers at %s", endpoint.HostPort())
}
