package kube

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	controlPlane  = `{roles: [control-plane]}`
	bothRoles     = `{roles: [control-plane, worker]}`
	worker        = `{roles: [worker]}`
	taintedWorker = `{roles: [worker], taints: [{key: gpu, effect: NoSchedule}]}`
)

func rackOf(t *testing.T, machines ...string) *inventory.Rack {
	return new(parse[inventory.Rack](t, "machines: ["+strings.Join(machines, ", ")+"]"))
}

func TestWorkersAreCountedUnlessATaintReservesThem(t *testing.T) {
	for _, tc := range []struct {
		machines []string
		want     Workers
	}{
		{[]string{controlPlane, `{roles: [etcd, load-balancer]}`}, NoWorkers},
		{[]string{controlPlane, taintedWorker}, NoWorkers},
		{[]string{bothRoles}, OneWorker},
		{[]string{controlPlane, taintedWorker, worker}, OneWorker},
		{[]string{bothRoles, `{roles: [worker], taints: [{key: slow, effect: PreferNoSchedule}]}`}, SeveralWorkers},
	} {
		if got := WorkersOf(rackOf(t, tc.machines...)); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.machines, got, tc.want)
		}
	}
}

func parse[T any](t *testing.T, text string) (parsed T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &parsed); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return parsed
}
