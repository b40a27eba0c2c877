package butane

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// encode differs from json.Marshal in leaving out empty sections.
func encode(config types.Config) []byte {
	var out bytes.Buffer
	scalars := json.NewEncoder(&out)

	var write func(v reflect.Value)
	end := func(bracket byte) {
		out.Truncate(len(bytes.TrimSuffix(out.Bytes(), []byte(","))))
		out.WriteByte(bracket)
	}
	write = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Struct:
			out.WriteByte('{')
			for _, field := range yamldoc.StructOf(v.Type()).Fields {
				value := v.FieldByIndex(field.Index)
				if name, optional := strings.CutSuffix(field.Tag.Get("json"), ",omitempty"); !optional || !value.IsZero() {
					out.WriteString(`"` + name + `":`)
					write(value)
					out.WriteByte(',')
				}
			}
			end('}')
		case reflect.Slice:
			out.WriteByte('[')
			for i := range v.Len() {
				write(v.Index(i))
				out.WriteByte(',')
			}
			end(']')
		default:
			_ = scalars.Encode(v.Interface()) // Strings, numbers and booleans always encode.
			out.Truncate(out.Len() - len("\n"))
		}
	}
	write(reflect.ValueOf(config))
	return out.Bytes()
}
