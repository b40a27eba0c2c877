package yamldoc

import (
	"fmt"
	"reflect"
)

// Size is how much a document holds, or may hold. Keys count as values.
type Size struct {
	Values, Bytes int
}

// Plus returns the size of both.
func (s Size) Plus(other Size) Size { return Size{s.Values + other.Values, s.Bytes + other.Bytes} }

// Excess names the limit that s is over, as in "more than 100 values". It is empty if s fits.
func (s Size) Excess(limit Size) string {
	switch {
	case s.Values > limit.Values:
		return fmt.Sprintf("more than %d values", limit.Values)
	case s.Bytes > limit.Bytes:
		return fmt.Sprintf("more than %d MiB of text", limit.Bytes>>20)
	}
	return ""
}

// SizeOf measures a decoded value. Fields that are not set, or not exported, count for nothing.
func SizeOf(value any) Size { return sizeOf(reflect.ValueOf(value), false) }

// SizeWritten is [SizeOf] with the names of fields, as a document would have them.
func SizeWritten(value any) Size { return sizeOf(reflect.ValueOf(value), true) }

func sizeOf(v reflect.Value, withNames bool) (size Size) {
	if !v.IsValid() || v.IsZero() {
		return size
	}
	item := func(v reflect.Value) {
		own := sizeOf(v, withNames)
		size = size.Plus(Size{max(own.Values, 1), own.Bytes})
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return sizeOf(v.Elem(), withNames)
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() && !field.IsZero() {
				size = size.Plus(sizeOf(field, withNames))
				if withNames && !v.Type().Field(i).Anonymous {
					size.Values++
				}
			}
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			item(key)
			item(value)
		}
	case reflect.Slice:
		for i := range v.Len() {
			item(v.Index(i))
		}
	case reflect.String:
		size.Bytes = v.Len()
	}
	size.Values = max(size.Values, 1)
	return size
}

// SizeOfJSON measures JSON without decoding it, and allocates nothing. If text
// is not valid, no decoder gets more values out of it than are counted.
func SizeOfJSON(text []byte) Size {
	size := Size{Bytes: len(text)}
	valueIsDue := true
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case ' ', '\t', '\r', '\n', ']', '}':
			continue
		case ',', ':':
			valueIsDue = true
			continue
		}
		if valueIsDue {
			size.Values++
		}
		valueIsDue = text[i] == '[' || text[i] == '{'
		if text[i] == '"' {
			i = endOfString(text, i)
		}
	}
	return size
}

func endOfString(text []byte, start int) int {
	i := start + 1
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}
