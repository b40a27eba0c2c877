package rackfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestWhichVersionsARackMayHave(t *testing.T) {
	example, err := os.ReadFile("../../deploy/examples/rack.yaml")
	must(t, err)
	for version, want := range map[string]string{
		"1.32.9": "since Flux's chart needs 1.33",
		"1.34.3": "warning: kubernetes.version: the 1.34 series of Kubernetes ended",
		"1.37.2": "warning: os.version: this release's containerd 2.1.5 is older than the 2.3.0",
		"1.38.0": "use a release of 1.33, 1.34, 1.35, 1.36, 1.37",
	} {
		file, err := Parse([]byte(strings.Replace(string(example), inventory.SuggestedKubernetes, version, 1)), CheckSeriesEnd)
		if err == nil {
			err = file.Warnings
		}
		if got := fmt.Sprint(err); !strings.Contains(got, want) || (file != nil) != strings.HasPrefix(want, "warning") {
			t.Errorf("%s: got %s", version, got)
		}
	}
}

func TestOneVersionIsSuggestedEverywhere(t *testing.T) {
	must(t, (&inventory.Kubernetes{Version: inventory.SuggestedKubernetes}).ContainerdWarning(flatcarContainerd[4593]))
	examples, _ := filepath.Glob("../../deploy/examples/*.yaml")
	for _, path := range append(examples, "../internal/importer/testdata/eks-anywhere.csv.golden", "../../docs/clusters.md") {
		text, err := os.ReadFile(path)
		if must(t, err); !strings.Contains(string(text), "version: "+inventory.SuggestedKubernetes) {
			t.Errorf("%s does not suggest %s", path, inventory.SuggestedKubernetes)
		}
	}
}
