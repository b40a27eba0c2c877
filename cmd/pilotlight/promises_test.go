package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

var update = flag.Bool("update", false, "add new names to testdata/promised, and rewrite the generated docs")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// names holds one line for each thing that others can depend on.
type names map[string]bool

func (n names) add(format string, args ...any) {
	n[strings.TrimSpace(fmt.Sprintf(format, args...))] = true
}

// keep fails if a promised line is gone, or if a new one is not promised yet. No flag takes one off the list.
func (n names) keep(t *testing.T, list string) {
	path := filepath.Join("testdata/promised", list)
	text, _ := os.ReadFile(path) // If it is missing, every name is new.
	promised := names{}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if promised[line] = true; !n[line] {
			t.Errorf("gone or changed, though promised for good: %s", line)
		}
	}
	for line := range n {
		if !promised[line] && !*update {
			t.Errorf("new; if it is worth keeping for good, run `make generate`: %s", line)
		}
	}
	if maps.Copy(promised, n); *update {
		check(t, os.WriteFile(path, []byte(strings.Join(slices.Sorted(maps.Keys(promised)), "\n")+"\n"), 0o644))
	}
}

func TestPromisedCommandsAndFlags(t *testing.T) {
	n := names{}
	walk(rootCommand(io.Discard), func(cmd *cobra.Command) {
		cmd.InitDefaultVersionFlag()
		n.add("%s", cmd.CommandPath())
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if n.add("%s --%s %s", cmd.CommandPath(), f.Name, f.Value.Type()); f.Shorthand != "" {
				n.add("%s -%s --%s", cmd.CommandPath(), f.Shorthand, f.Name)
			}
			if choice, ok := f.Value.(interface{ alternatives() string }); ok {
				for word := range strings.SplitSeq(strings.Replace(choice.alternatives(), " or ", ", ", 1), ", ") {
					n.add("%s --%s = %s", cmd.CommandPath(), f.Name, word)
				}
			}
		})
	})
	n.keep(t, "cli.txt")
}

// A shape is as much of a JSON Schema as names fields.
type shape struct {
	Ref                  string           `json:"$ref"`
	Defs                 map[string]shape `json:"$defs"`
	Type                 json.RawMessage
	Const                json.RawMessage
	Enum                 []json.RawMessage
	Properties           map[string]shape
	Items                *shape
	AdditionalProperties json.RawMessage // a shape, or a bool
	AnyOf, OneOf, AllOf  []shape
}

// addShape gives each type and each word a line of its own, so that one more is no loss.
func (n names) addShape(at string, s shape) {
	if s.Ref != "" {
		n.add("%s %s", at, path.Base(s.Ref))
	}
	for kind := range strings.FieldsFuncSeq(string(s.Type), func(r rune) bool { return r < 'a' || r > 'z' }) {
		n.add("%s %s", at, kind)
	}
	if s.Const != nil {
		s.Enum = append(s.Enum, s.Const)
	}
	for _, word := range s.Enum {
		n.add("%s = %s", at, word)
	}
	for name, defined := range s.Defs {
		n.addShape(name, defined)
	}
	for name, field := range s.Properties {
		n.add("%s.%s", at, name)
		n.addShape(at+"."+name, field)
	}
	if s.Items != nil {
		n.addShape(at+"[]", *s.Items)
	}
	if value := (shape{}); json.Unmarshal(s.AdditionalProperties, &value) == nil {
		n.addShape(at+".*", value)
	}
	for _, alternative := range slices.Concat(s.AnyOf, s.OneOf, s.AllOf) {
		n.addShape(at, alternative)
	}
}

func (n names) addSchema(t *testing.T, at string, text []byte, err error) {
	var s shape
	check(t, err)
	check(t, json.Unmarshal(text, &s))
	n.addShape(at, s)
}

const builtinCharts = "../../platform/internal/charts/"

func TestPromisedRackFields(t *testing.T) {
	n := names{}
	rack, err := rackfile.Schema()
	n.addSchema(t, "file", rack, err)
	values, err := os.ReadFile(builtinCharts + "platform/values.schema.json")
	n.addSchema(t, "platform.values", values, err)
	n.keep(t, "rack.txt")
}

func TestPromisedRoutes(t *testing.T) {
	type body struct {
		Content map[string]struct{ Schema shape }
	}
	var document struct {
		Paths map[string]map[string]struct {
			OperationID string
			Parameters  []struct {
				In, Name string
				Schema   shape
			}
			RequestBody body
			Responses   map[string]body
		}
		Components struct{ Schemas map[string]shape }
	}
	daemon, n := startDaemon(t, t.TempDir()), names{}
	check(t, json.Unmarshal(daemon.get("openapi.json"), &document))
	for _, outsideDocument := range []string{"/", "/healthz", "/metrics"} {
		daemon.getPath(outsideDocument)
		n.add("GET %s", outsideDocument)
	}
	n.addShape("", shape{Defs: document.Components.Schemas})
	for route, methods := range document.Paths {
		for method, operation := range methods {
			at := strings.ToUpper(method) + " " + route
			n.add("%s %s", at, operation.OperationID)
			for _, p := range operation.Parameters {
				n.addShape(fmt.Sprint(at, " ", p.In, " ", p.Name), p.Schema)
			}
			operation.Responses["takes"] = operation.RequestBody
			for status, b := range operation.Responses {
				for _, content := range b.Content {
					n.addShape(at+" "+status, content.Schema)
				}
			}
		}
	}
	n.keep(t, "api.txt")
}

func TestPromisedCustomResources(t *testing.T) {
	definitions := &chart.Chart{Metadata: &chart.Metadata{Name: "crds"}}
	for _, file := range []string{
		"installer/templates/_patches.tpl", "installer/templates/packages.yaml", "installer/templates/packagesources.yaml",
		"system/securitygroup-controller/templates/_schema.tpl", "system/securitygroup-controller/templates/crd.yaml",
	} {
		text, err := os.ReadFile(builtinCharts + file)
		check(t, err)
		definitions.Templates = append(definitions.Templates, &common.File{Name: "templates/" + path.Base(file), Data: text})
	}
	manifests, err := engine.Render(definitions, common.Values{})
	check(t, err)
	n := names{}
	for _, manifest := range manifests {
		var crd struct {
			Metadata struct{ Name string }
			Spec     struct {
				Versions []struct {
					Name   string
					Schema struct{ OpenAPIV3Schema shape }
				}
			}
		}
		check(t, yaml.Unmarshal([]byte(manifest), &crd))
		for _, version := range crd.Spec.Versions {
			n.addShape(crd.Metadata.Name+"/"+version.Name, version.Schema.OpenAPIV3Schema)
		}
	}
	n.keep(t, "crds.txt")
}
