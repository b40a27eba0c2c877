package store

import (
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func TestWhichStoredFaultsHoldAnInstall(t *testing.T) {
	file := parse(t, `
apiVersion: pilotlight/v1
kind: Rack
name: demo
network: {subnets: [{cidr: 192.0.2.0/24, pool: 192.0.2.100-192.0.2.199}]}
os: {version: 4593.2.5}
kubernetes: {version: 1.34.3, endpoint: 192.0.2.13}
groups: {edge: {}}
machines:
  - {name: cp1, macs: ["02:00:00:00:00:01"], roles: [control-plane], address: 192.0.2.11}
  - {name: w1, macs: ["02:00:00:00:00:02"], groups: [edge]}
  - {name: lb1, macs: ["02:00:00:00:00:03"], roles: [load-balancer], address: 192.0.2.13}
`)
	file.Rack.Images = []string{"not an image"}
	file.Rack.Machines[0].Labels = map[string]string{"not a label": ""}
	file.Rack.Kubernetes.Kubelet = map[string]any{"maxPodz": 200}
	file.Rack.Groups["edge"] = inventory.Group{Settings: inventory.Settings{Kubelet: map[string]any{"podsPerCor": 10}}}
	f := newFixture(t)
	_, err := f.Apply(file)
	must(t, err)
	expectHeld := func(want ...bool) {
		t.Helper()
		for i, m := range f.Rack().Machines {
			if err := f.CheckInstall(m, func(*inventory.Rack) []inventory.Problem { return nil }); (err != nil) != want[i] {
				t.Errorf("%s: got %v", m.Name, err)
			}
		}
	}
	expectHeld(true, true, false)
	must(t, f.UpdateCluster(func(c *lifecycle.Cluster) error { c.Founders = []string{"cp1"}; return nil }))
	expectHeld(false, true, false)
}
