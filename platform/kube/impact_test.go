package kube

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

func TestTheImpactNamesWhatLiesOnOneMachineAlone(t *testing.T) {
	c := newTestCluster(t)
	pv := func(name, spec string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], %s}}`, name, spec)
	}
	on := func(key, value string) string {
		return fmt.Sprintf(`nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}`,
			key, value)
	}
	pod := func(name, node, owner, volumes string) string {
		if owner != "" {
			owner = fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, name: x, uid: "1", controller: true}`, owner)
		}
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: default, ownerReferences: [%s]},
  spec: {nodeName: %s, automountServiceAccountToken: false, containers: [{name: a, image: a}], volumes: [%s]}}`, name, owner, node, volumes)
	}
	const host, driver = "kubernetes.io/hostname", "csi: {driver: example.com, volumeHandle: a}, "
	for _, object := range []string{
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: default}}`,
		`{apiVersion: v1, kind: Node, metadata: {name: w1, labels: {` + host + `: w1, zone: a, example.com/node: w1}}}`,
		`{apiVersion: v1, kind: Node, metadata: {name: w2, labels: {` + host + `: w2, zone: a}}}`,
		pv("a-local", "local: {path: /data}, claimRef: {namespace: default, name: idle}, "+on(host, "w1")),
		pv("b-driver", driver+on("example.com/node", "w1")),
		pv("c-path", "hostPath: {path: /srv}, claimRef: {namespace: default, name: data}"),
		pv("of-the-zone", driver+on("zone", "a")),
		pv("on-the-network", "nfs: {server: nas, path: /}, claimRef: {namespace: default, name: shared}"),
		pv("on-w2", "local: {path: /data}, "+on(host, "w2")),
		pv("on-a-dead-node", "local: {path: /data}, "+on(host, "w3")),
		pod("db-0", "w1", "StatefulSet", `{name: a, persistentVolumeClaim: {claimName: data}}, {name: b, persistentVolumeClaim: {claimName: shared}}`),
		pod("debug", "w1", "", `{name: logs, hostPath: {path: /var/log}}, {name: scratch, emptyDir: {}}, {name: ram, emptyDir: {medium: Memory}}`),
		pod("agent", "w1", "DaemonSet", `{name: proc, hostPath: {path: /proc}}`),
		pod("elsewhere", "w2", "", ""),
	} {
		c.must(apitest.Apply(t.Context(), c.api, "test", object))
	}

	cluster := &Cluster{api: c.api, client: c.client}
	for node, want := range map[string]inventory.Impact{
		"w1": {
			Pods: []inventory.PodImpact{{Name: "default/db-0", Owner: "StatefulSet"}, {Name: "default/debug"}},
			Volumes: []inventory.LocalVolume{
				{Kind: "PersistentVolume", Name: "a-local", User: "default/idle", Size: "1Gi", Path: "/data"},
				{Kind: "PersistentVolume", Name: "b-driver", Size: "1Gi"},
				{Kind: "PersistentVolume", Name: "c-path", User: "default/data", Size: "1Gi", Path: "/srv"},
				{Kind: "hostPath", Name: "logs", User: "default/debug", Path: "/var/log"},
				{Kind: "emptyDir", Name: "scratch", User: "default/debug"},
			},
		},
		"w3": {Volumes: []inventory.LocalVolume{{Kind: "PersistentVolume", Name: "on-a-dead-node", Size: "1Gi", Path: "/data"}}},
	} {
		got, err := cluster.Impact(t.Context(), node)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", node, err, diff)
		}
	}
}
