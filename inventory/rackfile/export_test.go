package rackfile

import (
	"bytes"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory"
)

func awkwardText(random *rand.Rand) string {
	pieces := []string{
		" ", "  ", "\t", "\n", "\r\n", "#", ": ", "- ", "'", `"`, `\`, "|", ">", "*a", "&a", "<<", "---", "...", "~", "null", "yes",
		"0x1F", "1e3", "12:34", "2001-01-01", "é", "😀", "\u0085", "\u2028", "\u00a0", "\ufeff", "\x7f", "\x1b", "word", ",", "{", "]",
		"!!int", "%",
	}
	var text strings.Builder
	for range 1 + random.IntN(5) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestAnExportReadsBackAsTheSameRack(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	rack := parse(t, example(t)).Rack
	for range 500 {
		rack.Annotations = map[string]string{"a": awkwardText(random)}
		rack.Install.After = []string{awkwardText(random) + "x"}
		rack.Files = map[string]inventory.File{"f": inventory.File{}.WithContent([]byte(awkwardText(random)))}
		rack.Platform.Values = map[string]any{awkwardText(random): []any{awkwardText(random), 1.5, 1e21, 9_007_199_254_740_991, nil, true}}
		exported, err := rack.YAML()
		must(t, err)
		for _, text := range []string{string(exported), asJSON(t, rack)} {
			if got := asJSON(t, parse(t, text).Rack); got != asJSON(t, rack) {
				t.Fatalf("%s\nread back as\n%s", text, got)
			}
		}
	}
}

func TestAnExportPinsNoInheritedDefault(t *testing.T) {
	exported, err := parse(t, example(t)).Rack.YAML()
	must(t, err)
	rack := parse(t, strings.Replace(string(exported), "name: demo", "name: other\narch: arm64", 1)).Rack
	if rack.Machines[0].Arch != inventory.ARM64 || rack.Network.Domain != "other.internal" {
		t.Errorf("got:\n%s", exported)
	}
}

func TestJSONIsReadByItsOwnRules(t *testing.T) {
	text := strings.Replace(asJSON(t, parse(t, example(t)).Rack), `"name":"demo"`,
		"\n\t"+`"name":"demo","annotations":{"a":"\ud83d\ude00\/"}`, 1)
	if got := parse(t, text).Rack.Annotations["a"]; got != "😀/" {
		t.Errorf("got %q", got)
	}
	_, err := Parse([]byte(strings.Replace(text, "annotations", "anotations", 1)))
	wantError(t, err, `line 2: anotations: unknown field; did you mean "annotations"?`)
}

func TestThePublishedSchema(t *testing.T) {
	generated, err := Schema()
	must(t, err)
	if published, _ := os.ReadFile("../../docs/rack.schema.json"); !bytes.Equal(published, generated) {
		t.Error("docs/rack.schema.json is out of date; run `make generate`")
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(generated))
	must(t, err)
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("rack", document))
	schema, err := compiler.Compile("rack")
	must(t, err)

	for fields, valid := range map[string]bool{
		"roles: worker\nsysctls: {vm.swappiness: 1}\ndisk: {serial: 12345}":                           true,
		"interfaces: {b: {bond: {mode: 802.3ad}, addresses: '2001:db8::1/64', dns: ['2001:db8::2']}}": true,
		"interfaces: {b: {bond: {mode: lacp}}}":                                                       false,
		"roles: [master]":                                                                             false,
		"lables: {a: b}":                                                                              false,
	} {
		var rack any
		must(t, yaml.Unmarshal([]byte(withSettings(t, fields)), &rack))
		if err := schema.Validate(rack); (err == nil) != valid {
			t.Errorf("%s: got %v", fields, err)
		}
	}
}
