package mirror

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

// The files in testdata/released never change. Each of this bundle's assets is a line of text.
func TestABundleOfFormat1StillSuppliesItsRack(t *testing.T) {
	var rack inventory.Rack
	text, err := os.ReadFile("testdata/released/format-1.rack.json")
	must(t, err)
	must(t, json.Unmarshal(text, &rack))
	bundle, err := os.Open("testdata/released/format-1.bundle")
	must(t, err)
	defer bundle.Close()

	offline := airGapped(t)
	if offline.Sync(t.Context(), &rack) {
		t.Fatal("the rack needs no bundle")
	}
	_, err = offline.Import(bundle, "")
	if must(t, err); !offline.Sync(t.Context(), &rack) {
		t.Error(offline.Status(&rack))
	}
}
