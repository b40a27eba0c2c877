package importer_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

func FuzzImport(f *testing.F) {
	for _, name := range samples {
		f.Add(sample(f, name))
	}
	f.Add("name;mac;ip;gw;role;group;taints;disk serial;vlan\na;525400000001;10.0.0.0;10.0.4.1;lb+cp;x;k=v:NoExecute;\"a\nb\";7\n")
	f.Add("dhcp-range=192.0.2.0,static,255.255.255.0\ndhcp-option=26,9000\n2:0:0:0:0:1,a,192.0.2.9\n")
	f.Fuzz(func(t *testing.T, source string) {
		first, err := load(source)
		if again, errAgain := load(source); !reflect.DeepEqual(first, again) || !reflect.DeepEqual(err, errAgain) {
			t.Fatalf("two runs differ: %v, and %v", err, errAgain)
		}
		if err != nil {
			if problems, _ := errors.AsType[inventory.Problems](err); len(problems) == 0 {
				t.Fatalf("the error lists no problem: %v", err)
			}
			return
		}
		if err := yaml.Unmarshal(first.YAML, new(any)); err != nil || !json.Valid(first.JSON) {
			t.Fatalf("%v in:\n%s\nor bad JSON:\n%s", err, first.YAML, first.JSON)
		}
		if !first.Valid {
			return
		}
		if asJSON(t, applied(t, first.YAML)) != asJSON(t, applied(t, first.JSON)) {
			t.Fatalf("the outputs differ:\n%s\n%s", first.YAML, first.JSON)
		}
	})
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// FuzzTextStaysText sends a file's contents through both layers of YAML.
func FuzzTextStaysText(f *testing.F) {
	for _, text := range []string{"", "no", "0644", "~", "\n", "\tx\n", "a\n\n", " a\nb", "a \nb\n", "a: b # c", "---\n...\n",
		"a\r\n", "a\u2028b\n", "x\n\ty\n  "} {
		f.Add(text)
	}
	source := sample(f, "furyctl.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if text = strings.ToValidUTF8(text, ""); strings.Contains(text, "://") {
			return
		}
		imported := mustLoad(t, strings.Replace(source, `"  yes: no\n# not a comment\n"`, fmt.Sprintf("%+q", text), 1))
		file, err := rackfile.Parse(imported.YAML)
		if err != nil {
			t.Fatal(err)
		}
		var snippet struct {
			Storage struct {
				Files []struct{ Contents struct{ Inline any } }
			}
		}
		err = yaml.Unmarshal([]byte(file.Rack.Machines[1].Butane[0]), &snippet)
		if err != nil || snippet.Storage.Files[0].Contents.Inline != text {
			t.Fatalf("%v: %q became:\n%s", err, text, imported.YAML)
		}
	})
}
