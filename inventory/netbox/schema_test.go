package netbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// openAPI is what the test reads of NetBox's document.
type openAPI struct {
	Info  struct{ Version string }
	Paths map[string]struct {
		Get struct {
			Parameters []struct{ Name string }
			Responses  map[string]struct {
				Content map[string]struct{ Schema reference }
			}
		}
	}
	Components struct{ Schemas map[string]record }
}

type reference struct {
	Ref string `json:"$ref"`
}

// strict turns a schema of OpenAPI 3.0 into JSON Schema, and forbids the fields that it does not name.
func strict(node any) any {
	switch node := node.(type) {
	case []any:
		for i := range node {
			node[i] = strict(node[i])
		}
	case record:
		for key := range node {
			node[key] = strict(node[key])
		}
		if node["type"] == "object" && node["properties"] != nil {
			node["additionalProperties"] = false
		}
		if node["nullable"] == true {
			return record{"anyOf": []any{record{"type": "null"}, maps.Clone(node)}}
		}
	}
	return node
}

func TestTheMockAndOurQueriesFollowNetBoxsSchema(t *testing.T) {
	corpus := os.Getenv("PILOTLIGHT_CORPUS")
	text, err := os.ReadFile(filepath.Join(corpus, "netbox", "openapi.json"))
	if corpus == "" || os.IsNotExist(err) {
		t.Skip("PILOTLIGHT_CORPUS does not name a folder with netbox/openapi.json")
	}
	var api openAPI
	if err := cmp.Or(err, json.Unmarshal(text, &api)); err != nil {
		t.Fatal(err)
	}
	m := newMock(api.Info.Version)
	m.maxPageSize = 3
	if rack := m.withRacks(); m.release >= "4.2" {
		m.withOddServers(rack)
	}
	server := serve(t, m)
	describe(t, server, amsterdamA1)
	describe(t, server, Selection{Sites: []string{"Amsterdam 1"}, Racks: []string{"id:1000000"}, Tags: []string{"Kubernetes"}})

	schemas := api.Components.Schemas
	resolve := func(ref string) record { return schemas[strings.TrimPrefix(ref, "#/components/schemas/")] }
	property := func(schema record, name string) record {
		found, _ := schema["properties"].(record)[name].(record)
		return found
	}
	listOf := func(path string) string {
		return api.Paths["/api/"+path].Get.Responses["200"].Content["application/json"].Schema.Ref
	}
	// NetBox's source and manual have these, while its schema has not, or not in every release.
	undeclared := map[string]bool{"exclude": true, "fields": m.release < "4.6", "start": m.release < "4.6"}
	property(schemas["IPAddress"], "role")["nullable"] = true // An empty choice is sent as null.
	if briefVLAN := schemas["BriefVLAN"]; briefVLAN != nil {
		schemas["VLAN"] = briefVLAN // The schema has whole VLANs in tagged_vlans, where the serializer sends brief ones.
	}
	for _, e := range m.exchanges {
		for name := range e.query {
			if !undeclared[name] && !slices.Contains(api.Paths["/api/"+e.path].Get.Parameters, struct{ Name string }{name}) {
				t.Errorf("%s has no parameter %s", e.path, name)
			}
		}
		page := resolve(listOf(e.path))
		property(page, "count")["nullable"] = m.release >= "4.6" // With a cursor.
		item := resolve(property(page, "results")["items"].(record)["$ref"].(string))
		fields := strings.Split(e.query.Get("fields"), ",")
		for _, name := range fields {
			if property(item, name) == nil && (name != "mac_addresses" || m.release >= "4.2") {
				t.Errorf("%s has no field %s", e.path, name)
			}
		}
		item["required"] = slices.DeleteFunc(item["required"].([]any), func(name any) bool { return !slices.Contains(fields, name.(string)) })
	}

	compiler, converted := jsonschema.NewCompiler(), record{}
	compiler.DefaultDraft(jsonschema.Draft4)
	for name, schema := range schemas {
		converted[name] = strict(schema)
	}
	if err := compiler.AddResource("api.json", record{"components": record{"schemas": converted}}); err != nil {
		t.Fatal(err)
	}
	for _, e := range m.exchanges {
		schema, err := compiler.Compile("api.json" + listOf(e.path))
		if err != nil {
			t.Fatal(err)
		}
		check := func(answer []byte) error {
			value, err := jsonschema.UnmarshalJSON(bytes.NewReader(answer))
			return cmp.Or(err, schema.Validate(value))
		}
		if err := check(e.answer); err != nil {
			t.Fatalf("%s?%s: %v", e.path, e.query.Encode(), err)
		}
		if wrong := bytes.Replace(e.answer, []byte(`"id":`), []byte(`"pk":`), 1); !bytes.Equal(wrong, e.answer) && check(wrong) == nil {
			t.Fatalf("the schema of %s allows anything", e.path)
		}
	}
}
