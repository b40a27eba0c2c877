// Package doctor judges whether this host can serve a rack. It changes nothing.
package doctor

import "fmt"

// Result is how a check came out.
type Result string

// The results.
const (
	OK Result = "ok"
	// Warn means that the rack can work, or that the check could not be made.
	Warn Result = "warn"
	Fail Result = "fail"
)

// Check is one finding. Unless it is OK, its message ends with the fix.
type Check struct {
	Name    string `json:"name"`
	Result  Result `json:"result"`
	Message string `json:"message"`
}

// Of returns a check with this result.
func (r Result) Of(name, format string, args ...any) Check {
	return Check{Name: name, Result: r, Message: fmt.Sprintf(format, args...)}
}
