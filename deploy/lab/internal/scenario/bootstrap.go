package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// What a timeline says when kubeadm begins.
const (
	initialising = "initialising the cluster"
	joining      = "joining the cluster"
)

// killDaemonDuring waits until one of the machines runs kubeadm under message,
// kills and restarts the daemon before that ends, and returns the machine.
func killDaemonDuring(ctx context.Context, r *rack.Rack, message string, machines []rack.Machine) (busy rack.Machine, err error) {
	runsKubeadm := func(ctx context.Context) error {
		_, err := r.SSH(ctx, busy, "pgrep --exact kubeadm")
		return err
	}
	err = rack.Eventually(ctx, 8*time.Minute, func(ctx context.Context) error {
		notFailed := func(s rack.MachineStatus) bool { return s.Phase != "failed" }
		if err := r.Await(ctx, 10*time.Second, notFailed, r.Machines...); err != nil {
			return err
		}
		for _, busy = range machines {
			if n, _ := timesSaid(ctx, r, busy, message); n > 0 && runsKubeadm(ctx) == nil {
				return nil
			}
		}
		return fmt.Errorf("no machine is %s", message)
	})
	if err != nil {
		return busy, err
	}
	if err := r.KillDaemon(); err != nil {
		return busy, err
	}
	if err := runsKubeadm(ctx); err != nil {
		return busy, fmt.Errorf("kubeadm did not outlast the daemon: %w", err)
	}
	return busy, r.StartDaemon(ctx)
}

func cutPowerOnceRunning(ctx context.Context, r *rack.Rack, m rack.Machine, program string) error {
	err := rack.Eventually(ctx, 5*time.Minute, func(ctx context.Context) error {
		_, err := r.SSH(ctx, m, "pgrep --exact "+program)
		return err
	})
	m.PowerOff()
	return err
}

func timesSaid(ctx context.Context, r *rack.Rack, m rack.Machine, message string) (int, error) {
	timeline, err := r.Timeline(ctx, m)
	return len(slices.DeleteFunc(timeline, func(entry rack.Entry) bool { return !strings.HasPrefix(entry.Message, message) })), err
}

// clusterID returns what only a new cluster would change.
func clusterID(ctx context.Context, r *rack.Rack, flags ...string) (string, error) {
	return r.Kubectl(ctx, append(flags, "get", "namespace", "kube-system", "--output=jsonpath={.metadata.uid}")...)
}

// ownServer is kubectl's flag for the API server of a control plane that also runs HAProxy.
func ownServer(m rack.Machine) string { return fmt.Sprintf("--server=https://%s:6444", m.Address) }

// oneCluster asks each control plane's own API server and etcd.
func oneCluster(ctx context.Context, r *rack.Rack, id string, planes []rack.Machine) error {
	var names []string
	for _, m := range planes {
		n, err := timesSaid(ctx, r, m, initialising)
		if err != nil {
			return err
		} else if n != 1 {
			return fmt.Errorf("the timeline of %s has %d inits", m.Name, n)
		}
		names = append(names, m.Name)
	}
	return rack.Eventually(ctx, time.Minute, func(ctx context.Context) error {
		return each(planes, func(m rack.Machine) error {
			return errors.Join(
				prints(id)(clusterID(ctx, r, ownServer(m))),
				prints(strings.Join(names, " "))(stackedMembers(ctx, r, m)),
			)
		})
	})
}

func stackedMembers(ctx context.Context, r *rack.Rack, m rack.Machine) (string, error) {
	return etcdMembers(ctx, r, m, "/etc/kubernetes/pki/etcd", "healthcheck-client")
}

// etcdMembers asks the etcd on m, with a key pair that is in dir.
func etcdMembers(ctx context.Context, r *rack.Rack, m rack.Machine, dir, pair string) (string, error) {
	output, err := r.SSH(ctx, m, fmt.Sprintf("sudo env --chdir=%s curl --silent --show-error --fail --max-time 10 --data {}"+
		" --cacert ca.crt --cert %s.crt --key %[2]s.key https://127.0.0.1:2379/v3/cluster/member/list", dir, pair))
	if err != nil {
		return "", err
	}
	var list struct {
		Members []struct {
			Name      string
			IsLearner bool
		}
	}
	if err := json.Unmarshal([]byte(output), &list); err != nil {
		return "", err
	}
	var names []string
	for _, member := range list.Members {
		if member.IsLearner {
			member.Name += "(learner)"
		}
		names = append(names, member.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " "), nil
}

// rebuild installs a member anew, which reboots by itself, and waits for the new system's Node.
func rebuild(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	before, err := nodeBoots(ctx, r)
	if err != nil {
		return err
	}
	if _, err := follow(ctx, r, "install", m.Name, "--erase", "--yes"); err != nil {
		return err
	}
	readyAgain := func(s rack.MachineStatus) bool { return s.Installs == 2 && s.Phase == "ready" }
	if err := r.Await(ctx, 8*time.Minute, readyAgain, m); err != nil {
		return err
	}
	return readyAfterBoot(ctx, r, before, m)
}
