package rackfile

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory"
)

// Schema returns a JSON Schema of the rack file, for editors. It checks the
// shape only: what is valid is for [Read] to say.
func Schema() ([]byte, error) {
	const prefix = "#/$defs/"
	registry := huma.NewMapRegistry(prefix, huma.DefaultSchemaNamer)
	root := registry.Schema(reflect.TypeFor[inventory.Rack](), true, "")
	for _, definition := range registry.Map() {
		for _, property := range definition.Properties {
			loosen(property)
		}
	}
	allowLists(registry, reflect.TypeFor[inventory.Kubernetes]())
	text, err := json.MarshalIndent(struct {
		Schema      string                  `json:"$schema"`
		Title       string                  `json:"title"`
		Ref         string                  `json:"$ref"`
		Definitions map[string]*huma.Schema `json:"$defs"`
	}{"https://json-schema.org/draft/2020-12/schema", "Pilotlight rack file", root.Ref, registry.Map()}, "", "  ")
	return append(text, '\n'), err
}

// allowLists marks the maps of a struct whose values the reader also takes as lists.
func allowLists(registry huma.Registry, t reflect.Type) {
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Tag.Get("text") == "lines" {
			value := registry.Map()[t.Name()].Properties[name].AdditionalProperties.(*huma.Schema)
			value.AnyOf = append(slices.Clip(value.AnyOf), &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{AnyOf: value.AnyOf}})
		}
	}
}

// loosen allows what the reader does: text without quotes, and one item for a list.
func loosen(s *huma.Schema) {
	s.Format, s.Nullable = "", false // An address may be IPv4 or IPv6.
	if values, ok := s.AdditionalProperties.(*huma.Schema); ok {
		loosen(values)
	}
	switch {
	case s.Type == huma.TypeString && len(s.Enum) == 0:
		s.Type, s.AnyOf = "", []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeNumber}, {Type: huma.TypeBoolean}}
	case s.Type == huma.TypeArray:
		if loosen(s.Items); s.Items.Ref == "" {
			*s = huma.Schema{Description: s.Description, AnyOf: []*huma.Schema{{Type: huma.TypeArray, Items: s.Items}, s.Items}}
		}
	}
}
