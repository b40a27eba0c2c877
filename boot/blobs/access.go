package blobs

import (
	"maps"
	"slices"
)

// IsPublic reports whether a blob is known to be available without a login.
func (s *Store) IsPublic(sum string) bool { return s.current().Public[sum] }

// IsClassified is false for what was stored with no record of how it was fetched.
func (s *Store) IsClassified(sum string) bool {
	_, known := s.current().Public[sum]
	return known
}

// AccessOf returns the entries of [Index.Public] for those blobs.
func (s *Store) AccessOf(blobs map[string]Blob) map[string]bool {
	access := maps.Clone(s.current().Public)
	maps.DeleteFunc(access, func(sum string, _ bool) bool { return blobs[sum] == Blob{} })
	return access
}

// Classify records how blobs were fetched. One that is public stays so, even as a part of a private image.
func (s *Store) Classify(public bool, sums ...string) error {
	known := s.current().Public
	isNews := func(sum string) bool {
		was, classified := known[sum]
		return !classified || public && !was
	}
	if !slices.ContainsFunc(sums, isNews) {
		return nil
	}
	return s.Update(func(i Index) {
		for _, sum := range sums {
			i.Public[sum] = i.Public[sum] || public
		}
	})
}

// ClassifyAll is [Store.Classify] for a manifest and all that it leads to. It is not for what
// is pulled through, where an outsider chooses the manifest and could name a private layer in it.
func (s *Store) ClassifyAll(public bool, top Blob) error {
	parts := map[string]Blob{}
	s.Collect(parts, top)
	return s.Classify(public, slices.Collect(maps.Keys(parts))...)
}
