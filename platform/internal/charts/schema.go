package charts

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Violations are the ways in which values break a chart's schema, in order of path.
// A path is such as "networking.variant", or empty for the values as a whole.
type Violations []inventory.Problem

func (vs Violations) Error() string {
	lines := collect.Map(vs, func(v inventory.Problem) string { return cmp.Or(v.Path, "values") + ": " + v.Message })
	return strings.Join(lines, "; ")
}

// Check holds values, laid over the chart's defaults, to the chart's schema.
// When the values are at fault the error is Violations. Helm makes the same
// check, but only gives its findings as one block of text.
func Check(ctx context.Context, source Source, values map[string]any) error {
	c, err := source.Load(ctx)
	if err != nil || c.Schema == nil {
		return err
	}
	compiler, schema, err := compile(c.Schema)
	if err != nil {
		return fmt.Errorf("schema of chart %s: %w", c.Name(), err)
	}
	// The validator knows only JSON's types, and YAML has more.
	text, err := json.Marshal(loader.MergeMaps(c.Values, values))
	if err != nil {
		return Violations{{Message: "must be data that JSON can hold: " + err.Error()}}
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	err = schema.Validate(instance)
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	found := flatten(compiler, invalid)
	slices.SortStableFunc(found, func(a, b inventory.Problem) int { return cmp.Compare(a.Path, b.Path) })
	return found
}

func compile(text []byte) (*jsonschema.Compiler, *jsonschema.Schema, error) {
	const url = "chart:///values.schema.json"
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiler.RegisterFormat(&jsonschema.Format{Name: "address-range", Validate: checkAddressRange})
	if err := compiler.AddResource(url, doc); err != nil {
		return nil, nil, err
	}
	schema, err := compiler.Compile(url)
	return compiler, schema, err
}

// checkAddressRange takes what a pool of MetalLB's does. Helm's own check passes over a format that it does not know.
func checkAddressRange(value any) error {
	text, isString := value.(string)
	if !isString {
		return nil
	}
	_, err := ParseAddressRange(text)
	return err
}

// flatten turns the leaves of the validator's tree of errors into Violations.
func flatten(compiler *jsonschema.Compiler, e *jsonschema.ValidationError) Violations {
	found := collect.Flat(e.Causes, func(cause *jsonschema.ValidationError) []inventory.Problem { return flatten(compiler, cause) })
	if len(found) > 0 {
		return found
	}
	unknown, ok := e.ErrorKind.(*kind.AdditionalProperties)
	if !ok {
		text := e.ErrorKind.LocalizedString(message.NewPrinter(language.English))
		return Violations{{Path: pathOf(e.InstanceLocation), Message: text}}
	}
	// The validator blames the parent, but the user's mistake is on the key's own line.
	text := "unknown key"
	if known := settableKeys(compiler, e.SchemaURL); len(known) > 0 {
		text += "; the keys here are: " + strings.Join(known, ", ")
	}
	for _, key := range unknown.Properties {
		path := slices.Concat(e.InstanceLocation, []string{key})
		found = append(found, inventory.Problem{Path: pathOf(path), Message: text})
	}
	return found
}

// pathOf spells a location as the rack file's paths are, so that its line can be found.
func pathOf(location []string) (path string) {
	for _, step := range location {
		if _, err := strconv.Atoi(step); err == nil {
			path += "[" + step + "]"
		} else {
			path += "." + step
		}
	}
	return strings.TrimPrefix(path, ".")
}

// settableKeys lists the properties of the schema at url, without ours, which
// start with an underscore.
func settableKeys(compiler *jsonschema.Compiler, url string) []string {
	schema, err := compiler.Compile(url)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(schema.Properties)), func(key string) bool {
		return strings.HasPrefix(key, "_")
	})
}
