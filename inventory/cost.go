package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Cost is what a machine must go through for a change to take effect.
type Cost string

// The costs, from the least to the greatest.
const (
	CostNone      Cost = "none"
	CostRestart   Cost = "restart"
	CostReboot    Cost = "reboot"
	CostReinstall Cost = "reinstall"
)

var costs = []Cost{CostNone, CostRestart, CostReboot, CostReinstall}

// Exceeds reports whether c is the greater. Every cost exceeds the empty one, which stands for no change.
func (c Cost) Exceeds(other Cost) bool { return slices.Index(costs, c) > slices.Index(costs, other) }

// Max returns the greater of the two.
func (c Cost) Max(other Cost) Cost {
	if other.Exceeds(c) {
		return other
	}
	return c
}

// Text completes "needs …".
func (c Cost) Text() string {
	return map[Cost]string{
		CostNone: "no restart", CostRestart: "a service restart", CostReboot: "a drain and a reboot", CostReinstall: "a reinstall",
	}[c]
}

// ListFields lists fields on one line. Of more than a few, it names only the sections.
func ListFields(fields []string) string {
	const few = 4
	if len(fields) <= few {
		return strings.Join(fields, ", ")
	}
	sections := collect.Unique(collect.Map(fields, func(field string) string { return strings.Split(field, ".")[0] }))
	return fmt.Sprintf("%d settings under %s", len(fields), strings.Join(sections, ", "))
}
