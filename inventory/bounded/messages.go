package bounded

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

const (
	// MaxListed is how many problems are shown at once.
	MaxListed = 100
	// MaxErrors is where a reader gives up. It is far more than are shown, since a
	// stored rack's own faults must all be known to tell a new one from them.
	MaxErrors = 10_000

	maxQuotedBytes = 2000
)

// Sprintf is [fmt.Sprintf] for a message that quotes its input, and cuts long texts short.
func Sprintf(format string, args ...any) string {
	args = slices.Clone(args)
	for i, arg := range args {
		var text string
		if err, isError := arg.(error); isError {
			text = err.Error()
		} else if v := reflect.ValueOf(arg); v.Kind() == reflect.String {
			text = v.String()
		}
		if len(text) > maxQuotedBytes {
			args[i] = strings.ToValidUTF8(text[:maxQuotedBytes], "") + "…"
		}
	}
	return fmt.Sprintf(format, args...)
}
