package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// reconfigure proves that a running rack takes a change to every kind of setting, with no disk erased.
var reconfigure = Scenario{
	Name: "reconfigure",
	Plan: slices.Concat(ha.Plan, rack.Plan{{Name: "w3", Roles: []string{worker}, Unlisted: true, Settings: []string{"groups: [workers]"}}}),
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		planes, workers, listed := r.Machines[:3], r.Machines[3:5], r.Machines[:5]
		w1, w3 := r.Machines[3], r.Machines[5]
		c := changes{r: r, listed: listed}
		var before boots
		up := Step{"five Nodes are Ready, with a snippet and a Secret that is not encrypted", func() error {
			return inOrder(
				func() error { return c.writeSnippet("before.bu") },
				func() error {
					return bringUp(ctx, r, listed, rack.AddSections("butane: [site.bu]"), rack.AddToKubernetes("encryptAtRest: false"))
				},
				func() error {
					return succeeds(r.Kubectl(ctx, "create", "secret", "generic", "early", "--from-literal=a=b"))
				},
				func() error { return prints("false")(secretIsEncrypted(ctx, r, planes[0], "early")) },
			)
		}}
		roll := rollout{r: r}
		watched := new(workload).throughout(ctx, r, []Step{
			{"a file and a mirror reach every machine with no upgrade", func() error { return c.quietOnes(ctx) }},
			{"a change of every other kind is applied, says what it costs, and waits", func() (err error) {
				if before, err = currentBoots(ctx, r, listed); err != nil {
					return err
				}
				return inOrder(
					func() error { return succeeds(r.SSH(ctx, w1, "echo by hand | sudo tee /etc/site/greeting")) },
					func() error { return c.applyTheRest(ctx, workers) },
					func() error { return failsWith("exit status 4")(apply(ctx, r, "--dry-run", "--exit-code")) },
					func() error { return contains(`pilotlight_drift_waiting{for="upgrade"} 5`)(r.Metrics(ctx)) },
					func() error { return c.allShow(ctx, "second", "cat /etc/site/note") },
					func() error { return r.AwaitAssets(ctx) },
				)
			}},
			{"`upgrade` rolls it out, control planes first, although the daemon is killed", func() error {
				return inOrder(
					func() error { return startUpgrade(ctx, r) },
					func() error { return roll.awaitSecond(ctx) },
					r.KillDaemon,
					func() error { return r.StartDaemon(ctx) },
					func() error { return roll.reach(ctx, "done") },
					func() error { return roll.went(planes, workers) },
				)
			}},
			{"nothing differs any more, no disk was erased, and only the workers have rebooted", func() error {
				rebooted, err := before.rebooted(ctx, r, listed, len(workers))
				return errors.Join(prints(sortedNames(workers))(sortedNames(rebooted), err), noneCordoned(ctx, r),
					changesNothing(apply(ctx, r, "--dry-run", "--exit-code")), c.installedOnce(ctx))
			}},
			{"the cluster's settings are in force, and the earlier Secret is encrypted", func() error { return c.clusterHasThem(ctx, planes) }},
			{"the machines' settings are in force, and what was dropped is gone", func() error { return c.machinesHaveThem(ctx, workers) }},
			{"the file that was edited by hand is reported, and saved", func() error {
				n, err := timesSaid(ctx, r, w1, "/etc/site/greeting had been edited")
				return errors.Join(prints("1")(fmt.Sprint(n), err),
					prints("by hand")(r.SSH(ctx, w1, "sudo sh -c 'cat /var/lib/pilotlight/edited/*/etc/site/greeting'")))
			}},
			{"a worker that joins now has the new settings, and is like one that was changed", func() error {
				return inOrder(
					func() error { return addMachine(ctx, r, w3) },
					func() error { return nodesReady(ctx, r, r.Machines...) },
					func() error { return prints("50")(maxPods(ctx, r, w3)) },
					func() error { return c.alike(ctx, w1, w3) },
				)
			}},
			{"a bad flag halts the upgrade after one control plane, which recovers by itself", func() error { return c.badFlag(ctx, planes) }},
			{"`replace --drifted` reinstalls just the machine whose host name has changed", func() error {
				if err := r.Edit(rack.AddLines(w3, "hostname: renamed")); err != nil {
					return err
				}
				return inOrder(
					func() error { return says(needsReinstall, "hostname")(apply(ctx, r)) },
					func() error { return failsWith("will be erased")(follow(ctx, r, "replace", "--drifted")) },
					func() error { return succeeds(follow(ctx, r, "replace", "--drifted", "--yes")) },
					func() error { return prints("renamed")(r.SSH(ctx, w3, "uname --nodename")) },
					func() error { return c.installedOnce(ctx) },
				)
			}},
		})
		return append([]Step{up}, watched...)
	},
}
