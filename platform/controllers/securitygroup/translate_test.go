package securitygroup

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

type translation struct {
	Name   string
	Group  json.RawMessage
	Policy policySpec
}

func translations(t testing.TB) (cases []translation) {
	t.Helper()
	text, err := os.ReadFile("testdata/policies.yaml")
	must(t, err)
	must(t, yaml.UnmarshalStrict(text, &cases))
	return cases
}

func TestTranslate(t *testing.T) {
	for _, test := range translations(t) {
		group := &securityGroup{}
		group.Name, test.Policy.EndpointSelector.MatchLabels = "db", map[string]string{"securitygroup.sdn.cozystack.io/db": ""}
		must(t, json.Unmarshal(test.Group, &group.Spec))
		if diff := cmp.Diff(&test.Policy, translate(group)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", test.Name, diff)
		}
	}
}
