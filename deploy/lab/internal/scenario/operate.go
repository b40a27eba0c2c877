package scenario

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// operate proves that a rack's daily work needs no SSH. The lab logs in only to break a kubelet, and to check what it is told.
var operate = Scenario{
	Name: "operate",
	Plan: slices.Concat(ha.Plan, rack.Plan{{Name: "w3", Roles: []string{worker}}}),
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		cp1, cp2, w3 := r.Machines[0], r.Machines[1], r.Machines[5]
		up := Step{"`power on --all` takes six machines from off to Ready, through their BMCs", func() error {
			edits, err := r.AddBMCs(ctx)
			return inOrder(
				func() error { return errors.Join(err, editAndApply(ctx, r, edits...)) },
				func() error { return succeeds(follow(ctx, r, "power", "on", "--all")) },
				func() error { return nodesReady(ctx, r, r.Machines...) })
		}}
		return append([]Step{up}, new(workload).throughout(ctx, r, []Step{
			{"`reboot --all` reboots each machine once, one at a time, though the daemon is killed", func() error { return rebootsAll(ctx, r) }},
			{"`logs` reads the journal from before that", func() error {
				log, err := r.Pilotlight(ctx, "logs", w3.Name, "--boot=-1", "--unit=kubelet")
				if strings.Contains(log, "Unable to read config path") {
					return errors.New("the kubelet has filled its log with one error")
				}
				return contains("Stopped")(log, err)
			}},
			{"a control plane in maintenance stays cordoned, and no other may then stop", func() error { return entersMaintenance(ctx, r, cp2, cp1) }},
			{"it is switched off, and nothing raises an alert or waits for it", func() error { return isOffInMaintenance(ctx, r, cp2) }},
			{"switched on and out of maintenance, it is Ready and uncordoned", func() error {
				return inOrder(
					func() error { return succeeds(follow(ctx, r, "power", "on", cp2.Name)) },
					func() error { return succeeds(follow(ctx, r, "wait", cp2.Name)) },
					func() error { return succeeds(r.Pilotlight(ctx, "maintenance", "end", "--all")) },
					func() error { return awaitUncordoned(ctx, r) },
					func() error { return nodesReturn(ctx, r, r.Machines...) })
			}},
			{"`logs` says why a kubelet cannot start, and `reboot` then cures it", func() error { return readsBrokenKubelet(ctx, r, w3) }},
			{"a support bundle has the cluster's state and that log, and no key, token or serial", func() error { return bundlesSupport(ctx, r, w3) }},
			{"a retired machine's disk is wiped, and nothing is installed on it", func() error { return wipesRetired(ctx, r, w3) }},
		})...)
	},
}

func awaitUncordoned(ctx context.Context, r *rack.Rack) error {
	return rack.Eventually(ctx, time.Minute, func(ctx context.Context) error { return noneCordoned(ctx, r) })
}

func rebootsAll(ctx context.Context, r *rack.Rack) error {
	before, err := currentBoots(ctx, r, r.Machines)
	if err != nil {
		return err
	}
	if err := succeeds(follow(ctx, r, "reboot", "--all", "--yes", "--detach")); err != nil {
		return err
	}
	var order []string
	err = rack.Eventually(ctx, 25*time.Minute, func(ctx context.Context) error {
		statuses, err := r.MachineStatuses(ctx)
		busy := slices.DeleteFunc(slices.Clone(r.Machines), func(m rack.Machine) bool { return statuses[m.Name].Chore.Kind != "reboot" })
		if len(busy) > 1 {
			return rack.Hopeless(fmt.Errorf("these reboot at once: %s", sortedNames(busy)))
		}
		if len(busy) == 1 && (len(order) == 0 || order[len(order)-1] != busy[0].Name) {
			if order = append(order, busy[0].Name); len(order) == 2 {
				err = inOrder(r.KillDaemon, func() error { return r.StartDaemon(ctx) })
			}
		}
		latest, askErr := ask[upgradeStatus](ctx, r, "reboot", "--status")
		if latest.State == "halted" {
			return rack.Hopeless(errors.New(latest.Reason))
		}
		return errors.Join(err, prints("done")(latest.State, askErr))
	})
	if err != nil {
		return err
	}
	_, err = before.rebooted(ctx, r, r.Machines, len(r.Machines))
	return errors.Join(err, prints(sortedNames(r.Machines))(strings.Join(order, " "), nil), noneCordoned(ctx, r), installedOnce(ctx, r),
		each(r.Machines, func(m rack.Machine) error {
			return prints("2")(r.SSH(ctx, m, "sudo journalctl --list-boots --quiet | wc -l"))
		}))
}

func entersMaintenance(ctx context.Context, r *rack.Rack, m, other rack.Machine) error {
	cordoned := func() error {
		return awaitKubectl(ctx, r, prints("true"), "get", "node", m.Name, "--output=jsonpath={.spec.unschedulable}")
	}
	return inOrder(
		func() error { return failsWith("pilotlight reboot")(r.Pilotlight(ctx, "power", "off", m.Name)) },
		func() error {
			return contains("may be switched off")(follow(ctx, r, "maintenance", "start", m.Name, "--reason", "a new DIMM"))
		},
		cordoned,
		func() error { return succeeds(r.Kubectl(ctx, "uncordon", m.Name)) },
		cordoned,
		func() error {
			return errors.Join(
				contains("in maintenance (a new DIMM, by admin)")(r.Pilotlight(ctx, "machines", m.Name)),
				failsWith("no quorum")(follow(ctx, r, "reboot", other.Name, "--yes", "--force", "--skip-drain")),
				failsWith("no quorum")(follow(ctx, r, "maintenance", "start", other.Name, "--reason", "too")),
				failsWith("no quorum")(follow(ctx, r, "replace", other.Name, "--yes")))
		})
}

func isOffInMaintenance(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	const notReady = `--output=jsonpath={.status.conditions[?(@.type=="Ready")].status}`
	return inOrder(
		func() error { return succeeds(follow(ctx, r, "power", "off", m.Name, "--yes")) },
		func() error {
			return awaitKubectl(ctx, r, prints("Unknown"), "get", "node", m.Name, shortTimeout, notReady)
		},
		func() error { return sleep(ctx, quiet) },
		func() error { return succeeds(follow(ctx, r, "wait", "--timeout=3m")) },
		func() error {
			metrics, err := r.Metrics(ctx)
			if strings.Contains(metrics, "\npilotlight_machines_stuck") {
				return fmt.Errorf("a machine counts as stuck: %s", metrics)
			}
			return errors.Join(
				contains("\npilotlight_machines_silent 0\n", "\npilotlight_machines_in_maintenance 1\n", `packages{ready="false"} 0`)(metrics, err),
				contains(m.Name+" is off, says its BMC")(r.Pilotlight(ctx, "explain", m.Name)))
		},
		func() error { return succeeds(follow(ctx, r, "power", "on", "--all", "--stagger=0")) },
		func() error { return prints("false")(fmt.Sprint(m.IsOn()), nil) },
		func() error { return contains("The reboot is done")(follow(ctx, r, "reboot", "w1", "--yes")) })
}

func readsBrokenKubelet(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	// The broken file is a mount over the good one, which the next boot does not have.
	const breakIt = `echo 'maxPods: [' | sudo tee /run/broken.yaml && sudo mount --bind /run/broken.yaml /var/lib/kubelet/config.yaml &&
		sudo systemctl restart kubelet`
	return inOrder(
		func() error { return succeeds(r.SSH(ctx, m, breakIt)) },
		func() error { return r.Await(ctx, 3*time.Minute, rack.Phase("failed"), m) },
		func() error {
			return contains("failed to load kubelet config file")(r.Pilotlight(ctx, "logs", m.Name, "--unit=kubelet", "--since=5m"))
		},
		func() error { return contains("The reboot is done")(follow(ctx, r, "reboot", m.Name, "--yes")) },
		func() error { return nodesReady(ctx, r, r.Machines...) })
}

func bundlesSupport(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	token, tokenErr := r.Token()
	// A real key of the cluster goes into the journal, as a careless script would put it there.
	key, keyErr := r.SSH(ctx, r.Machines[0], "sudo cat /etc/kubernetes/pki/ca.key | tee >(sudo systemd-cat) | sed -n 3p")
	path := filepath.Join(filepath.Dir(r.File()), "support.tar.gz")
	if err := errors.Join(tokenErr, keyErr, succeeds(follow(ctx, r, "support-bundle", "--all", "-o", path))); err != nil {
		return err
	}
	read := func(members ...string) (string, error) {
		return command.Output(command.New(ctx, "tar", append([]string{"--wildcards", "-xOzf", path}, members...)...))
	}
	all, err := read()
	for _, secret := range []string{token, key, m.DiskSerial, rack.BMCPassword} {
		if strings.Contains(all, secret) {
			err = errors.Join(err, fmt.Errorf("the bundle has %q", secret))
		}
	}
	return errors.Join(err,
		contains("failed to load kubelet config file")(read("*machines/"+m.Name+"/journal.log")),
		contains("xxxxx")(read("*machines/"+r.Machines[0].Name+"/journal.log")),
		contains(m.Name)(read("*cluster/nodes.json")),
		contains("cp1", "cp2", "cp3")(read("*cluster/etcd.json")))
}

func wipesRetired(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	m.MayPowerOff()
	awaitOff := func() error {
		return rack.Eventually(ctx, 3*time.Minute, func(context.Context) error { return prints("false")(fmt.Sprint(m.IsOn()), nil) })
	}
	isBlank := func() error { return prints(fmt.Sprintf("%x", sha256.Sum256(nil)))(m.DiskSum()) }
	wipe := []string{"wipe", m.Name, "--disk", m.DiskSerial, "--yes"}
	return inOrder(
		func() error { return failsWith("pilotlight remove")(follow(ctx, r, wipe...)) },
		func() error { return succeeds(follow(ctx, r, "remove", m.Name, "--yes")) },
		awaitOff,
		func() error { return failsWith("want")("", isBlank()) },
		func() error { return contains("1 disk(s) erased and verified", m.DiskSerial)(follow(ctx, r, wipe...)) },
		awaitOff,
		isBlank,
		func() error { return contains(m.DiskSerial)(r.DaemonLog()) },
		func() error { return succeeds(follow(ctx, r, "power", "on", m.Name, "--netboot")) },
		func() error { return sleep(ctx, quiet) },
		func() error { return errors.Join(isBlank(), prints("retired")(phaseOf(ctx, r, m))) })
}
