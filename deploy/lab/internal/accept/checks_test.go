package accept

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
)

// skips runs the real list of checks, of which only the one named fails, and returns why each skipped one was.
func skips(t *testing.T, has features, machines int, failing string) map[string]string {
	s := &session{run: &run{Options: Options{Machines: machines}, Contents: contents{Features: has}}}
	s.Report.add(result{Claim: bundleRead, Outcome: passed})
	scripted := slices.Clone(checks)
	for i, c := range scripted {
		scripted[i].do = func(context.Context, *session) error {
			if c.claim == failing {
				return errors.New("broken")
			}
			return nil
		}
	}
	s.runChecks(t.Context(), scripted)
	if s.Report.Failed() != (failing != "") || len(s.Report.Results) != 1+len(checks) {
		t.Errorf("got %+v", s.Report.Results)
	}
	reasons := map[string]string{}
	for _, result := range s.Report.Results {
		if result.Outcome == skipped {
			reasons[result.Claim] = result.Detail
		}
	}
	return reasons
}

func TestOnlyWhatCannotBeCheckedIsSkipped(t *testing.T) {
	const groupsFailed = `"` + groupsReady + `" failed`
	for name, test := range map[string]struct {
		has      features
		machines int
		failing  string
		want     map[string]string
	}{
		"the real rack": {has: defaultFeatures, machines: 2},
		"the stand-in": {has: features{TestImage: "busybox"}, machines: 1, want: map[string]string{
			metalLBReady: hasMetalLB.otherwise, loadBalancerWorks: hasMetalLB.otherwise, certManagerReady: hasCertManager.otherwise,
			groupEnforced: hasCilium.otherwise, podsCross: hasTwoMachines.otherwise,
		}},
		"a failure": {has: defaultFeatures, machines: 2, failing: groupsReady,
			want: map[string]string{groupAttached: groupsFailed, groupEnforced: groupsFailed}},
	} {
		if got := skips(t, test.has, test.machines, test.failing); !maps.Equal(got, test.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
