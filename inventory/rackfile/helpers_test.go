package rackfile

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error that says %q", err, text)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// example returns the example rack file with each old text replaced by the new one after it.
func example(t testing.TB, oldNew ...string) string {
	t.Helper()
	content, err := os.ReadFile("../../deploy/examples/rack.yaml")
	must(t, err)
	text := strings.Replace(string(content), inventory.SuggestedKubernetes, "1.34.3", 1) // so that no test moves with the suggestion
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(text, oldNew[i]) {
			t.Fatalf("the example has no %q", oldNew[i])
		}
		text = strings.Replace(text, oldNew[i], oldNew[i+1], 1)
	}
	return text
}

func parse(t testing.TB, text string) *inventory.RackFile {
	t.Helper()
	file, err := RulesWith(nil).Parse("rack.yaml", []byte(text))
	must(t, err)
	return file
}

func problemsOf(t testing.TB, err error) inventory.Problems {
	t.Helper()
	problems, ok := errors.AsType[inventory.Problems](err)
	if !ok {
		t.Fatalf("got %v, want problems", err)
	}
	return problems
}

func asJSON(t testing.TB, value any) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	must(t, err)
	return string(encoded)
}
