package scenario

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// database has its one volume on w1, and a budget that no drain gets past.
const database = `{apiVersion: v1, kind: List, items: [
  {apiVersion: v1, kind: PersistentVolume, metadata: {name: fast}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
    hostPath: {path: /var/fast, type: DirectoryOrCreate},
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [w1]}]}]}}}},
  {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}},
    volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],
    template: {metadata: {labels: {app: db}}, spec: {terminationGracePeriodSeconds: 1,
      containers: [{name: db, image: "` + images.Busybox + `", command: [sleep, 1d], volumeMounts: [{name: data, mountPath: /data}]}]}}}},
  {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}}]}`

// erase proves that a running Node is neither erased nor dropped by a slip.
var erase = Scenario{
	Name: "erase",
	Plan: rack.Plan{{Name: "cp1", Roles: []string{controlPlane}}, {Name: "w1", Roles: []string{worker}}},
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		w1 := r.Machines[1]
		inDatabase := func(script string) (string, error) { return r.Kubectl(ctx, "exec", "db-0", "--", "sh", "-c", script) }
		untouched := func() error {
			return errors.Join(prints("ready")(phaseOf(ctx, r, w1)), installedOnce(ctx, r), prints("rows")(inDatabase("cat /data/table")))
		}
		return []Step{
			{"a StatefulSet keeps data in a local volume on w1", func() error {
				if err := errors.Join(bringUp(ctx, r, r.Machines), r.Apply(ctx, database)); err != nil {
					return err
				}
				return rack.Eventually(ctx, 3*time.Minute, func(context.Context) error { return succeeds(inDatabase("printf rows >/data/table")) })
			}},
			{"every prompt that erases or retires w1 names the pod and the volume", func() (err error) {
				for _, args := range [][]string{{"install", w1.Name, "--erase"}, {"replace", w1.Name}, {"remove", w1.Name}} {
					out, declined := r.Pilotlight(ctx, args...)
					err = errors.Join(err,
						failsWith("default/db-0 (StatefulSet)")(out, declined),
						failsWith("PersistentVolume fast (1Gi, /var/fast, claimed by default/data-db-0)")(out, declined))
				}
				return errors.Join(err, untouched())
			}},
			{"an erase drains w1 first, waits for the budget, and shows as armed", func() error {
				if status, answer := r.Call(ctx, http.MethodPost, "machines/w1/install", `{"erase": true}`); status != http.StatusOK {
					return errors.New(string(answer))
				}
				return errors.Join(
					awaitKubectl(ctx, r, prints("true"), "get", "node", w1.Name, "--output=jsonpath={.spec.unschedulable}"),
					contains("ERASE ARMED by admin")(r.Pilotlight(ctx, "machines")),
					contains("ERASE ARMED by admin")(r.Pilotlight(ctx, "explain", w1.Name)),
					contains("w1: ERASE ARMED by admin")(r.Pilotlight(ctx, "status")),
					untouched())
			}},
			{"--cancel calls it off, and w1 is uncordoned and managed as before", func() error {
				return inOrder(
					func() error { return contains("nothing is erased")(r.Pilotlight(ctx, "install", w1.Name, "--cancel")) },
					func() error {
						return rack.Eventually(ctx, time.Minute, func(ctx context.Context) error { return noneCordoned(ctx, r) })
					},
					untouched)
			}},
			{"a file that leaves w1 out is refused, and with --prune w1 stays in view", func() error {
				return inOrder(
					func() error { return r.Unlist(w1) },
					func() error { return failsWith("--prune")(apply(ctx, r)) },
					func() error { return succeeds(r.Pilotlight(ctx, "apply", "-f", r.File(), "--prune")) },
					func() error { return contains("dropped from the rack file")(r.Pilotlight(ctx, "machines", w1.Name)) },
					func() error { return contains(w1.Name)(r.Pilotlight(ctx, "certs")) },
					untouched,
					func() error { return r.List(w1) },
					func() error { return succeeds(apply(ctx, r)) })
			}},
			{"without the budget, w1 leaves the cluster before its disk is written, and rejoins", func() error {
				since := time.Now()
				return inOrder(
					func() error { return succeeds(r.Kubectl(ctx, "delete", "pdb", "db")) },
					func() error {
						return contains("it has left the cluster")(follow(ctx, r, "install", w1.Name, "--erase", "--yes"))
					},
					func() error { return awaitInstalledSince(ctx, r, w1, since) },
					func() error { return noneCordoned(ctx, r) })
			}},
		}
	},
}
