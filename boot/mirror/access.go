package mirror

import (
	"maps"
	"slices"
	"strings"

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
	if q.client.Enrolled || q.store.isPublic(sum) {
		return true
	}
	if !q.client.PackageOperator || !strings.HasPrefix(q.repository, chartsPrefix) {
		return false
	}
	parts := map[string]blob{}
	for name, b := range q.store.all() {
		if strings.HasPrefix(name, manifestKey(q.repository)+":") {
			shelf(q.store.open).reach(parts, b)
		}
	}
	_, ofChart := parts[sum]
	return ofChart
}

// registryKinds begin the names of what only the registry serves.
var registryKinds = []string{"manifest", "image", "cached", "chart", importedKind}

// isFile reports whether a blob is one of the plain files that machines download.
func (m *Mirror) isFile(sum string) bool {
	for name, b := range m.store.all() {
		if kind, _, _ := strings.Cut(name, "/"); b.SHA256 == sum && !slices.Contains(registryKinds, kind) {
			return true
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(m.agents)), func(b blob) bool { return b.SHA256 == sum })
}

// access says, by SHA-256, whether a blob is public. Callers must not change it.
func (s *store) access() map[string]bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.public
}

func (s *store) isPublic(sum string) bool { return s.access()[sum] }

// isClassified is false for what was stored with no record of how it was fetched.
func (s *store) isClassified(sum string) bool {
	_, known := s.access()[sum]
	return known
}

// accessOf returns the part of [store.access] that is about blobs.
func (s *store) accessOf(blobs map[string]blob) map[string]bool {
	access := maps.Clone(s.access())
	maps.DeleteFunc(access, func(sum string, _ bool) bool { return blobs[sum] == blob{} })
	return access
}

// classify records how blobs were fetched. One that is public stays so, even as a part of a private image.
func (s *store) classify(public bool, sums ...string) error {
	known := s.access()
	isNews := func(sum string) bool {
		was, classified := known[sum]
		return !classified || public && !was
	}
	if !slices.ContainsFunc(sums, isNews) {
		return nil
	}
	return s.change(func(i index) {
		for _, sum := range sums {
			i.Public[sum] = i.Public[sum] || public
		}
	})
}

// classifyAll is [store.classify] for a manifest and all that it leads to. It is not for what
// is pulled through, where a stranger chooses the manifest and could name a private layer in it.
func (s *store) classifyAll(public bool, top blob) error {
	parts := map[string]blob{}
	shelf(s.open).reach(parts, top)
	return s.classify(public, slices.Collect(maps.Keys(parts))...)
}
