package doctor

import (
	"fmt"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

// Assets gives a line to each reason why something is missing, since dozens of
// images can share one, or else a single line to say that nothing is.
func Assets(statuses []inventory.AssetStatus) (checks []Check) {
	const name = "assets"
	var reasons []inventory.AssetStatus
	missing := map[string][]string{}
	for _, status := range statuses {
		if status.Ready {
			continue
		}
		if missing[status.Message] == nil {
			reasons = append(reasons, status)
		}
		missing[status.Message] = append(missing[status.Message], status.Name)
	}
	for _, reason := range reasons {
		if names := Abridge(missing[reason.Message]); reason.Failed {
			checks = append(checks, Fail.Of(name, "%s: %s", names, reason.Message))
		} else {
			checks = append(checks, Warn.Of(name, "%s: %s; let the daemon run where it can reach the upstreams", names, reason.Message))
		}
	}
	if len(checks) == 0 {
		return []Check{OK.Of(name, "all %d are stored", len(statuses))}
	}
	return checks
}

// Abridge lists a few names, and counts the rest.
func Abridge(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
