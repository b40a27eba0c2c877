package butane

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// field is a key that a Butane mapping may have.
type field struct {
	name, key string // Ignition's spelling, and Butane's.
	value     reflect.Value
	tooNew    bool
}

// fields lists the keys of an Ignition struct and of its sugar, if it has any.
func (t *translator) fields(v reflect.Value, extra sugar) []field {
	var fields []field
	for _, part := range []reflect.Value{v, reflect.Indirect(reflect.ValueOf(extra))} {
		if !part.IsValid() {
			continue
		}
		known := yamldoc.StructOf(part.Type())
		for i, name := range known.Names {
			if name == "version" && part.Type() == reflect.TypeFor[types.Ignition]() {
				continue // It follows from Butane's version.
			}
			key, value := SnakeCase(name), part.FieldByIndex(known.Fields[i].Index)
			fields = append(fields, field{name: name, key: key, value: value, tooNew: slices.Contains(t.version.lacks, key)})
		}
	}
	return fields
}

func suggest(typo string, fields []field) string {
	keys := collect.Map(fields, func(f field) string { return f.key })
	if best := yamldoc.Closest(typo, keys); best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return listKeys(fields)
}

func listKeys(fields []field) string {
	var keys []string
	for _, f := range fields {
		if !f.tooNew && f.key != "clevis" {
			keys = append(keys, f.key)
		}
	}
	slices.Sort(keys)
	return "the keys here are " + strings.Join(keys, ", ")
}
