package mirror

import (
	"maps"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/inventory"
)

// Access to the registry goes by blob, since any repository name reaches any digest. A blob
// is public once it is known to be had without a login, and is private until then.

// Client is who asks the registry.
type Client struct {
	// Enrolled is true if it has shown a machine's present key. It may read everything.
	Enrolled bool
	// AtMachine is true if it calls from a machine's address, as that machine's pods do too.
	AtMachine bool
	// PackageOperator is true if it has shown that operator's token. It may read every chart.
	PackageOperator bool
}

const chartsPrefix = inventory.OwnRegistry + "/charts/"

func (q query) mayRead(sum string) bool {
	if q.client.Enrolled || q.store.IsPublic(sum) {
		return true
	}
	if !q.client.PackageOperator || !strings.HasPrefix(q.repository, chartsPrefix) {
		return false
	}
	parts := map[string]blobs.Blob{}
	for name, b := range q.store.Names() {
		if strings.HasPrefix(name, manifestKey(q.repository)+":") {
			q.store.Collect(parts, b)
		}
	}
	_, ofChart := parts[sum]
	return ofChart
}

// registryKinds begin the names of what only the registry serves.
var registryKinds = []string{"manifest", "image", "cached", "chart", importedKind}

// isFile reports whether a blob is one of the plain files that machines download.
func (m *Mirror) isFile(sum string) bool {
	for name, b := range m.store.Names() {
		if kind, _, _ := strings.Cut(name, "/"); b.SHA256 == sum && !slices.Contains(registryKinds, kind) {
			return true
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(m.agents)), func(b blobs.Blob) bool { return b.SHA256 == sum })
}
