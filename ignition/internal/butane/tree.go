package butane

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

type tree struct {
	Local string `json:"local"`
	Path  string `json:"path"`
}

// storageSugar turns trees into files and links. An entry that the config
// lists without contents or target is completed, which is how a file of a tree
// gets its own mode or owner.
type storageSugar struct {
	Trees []tree `json:"trees"`
	to    *types.Storage
	at    *origin
	taken map[string]slot
}

// slot is a place in one of the storage section's lists.
type slot struct {
	list  string
	index int
}

func (s *storageSugar) expand(t *translator, at *origin) {
	s.at, s.taken = at, map[string]slot{}
	for i, d := range s.to.Directories {
		s.taken[d.Path] = slot{"directories", i}
	}
	for i, f := range s.to.Files {
		s.taken[f.Path] = slot{"files", i}
	}
	for i, l := range s.to.Links {
		s.taken[l.Path] = slot{"links", i}
	}
	for i, tree := range s.Trees {
		s.addTree(t, tree, at.child("trees").childItem(i))
	}
}

func (s *storageSugar) addTree(t *translator, tree tree, from *origin) {
	base := cmp.Or(tree.Path, "/")
	if !path.IsAbs(base) {
		t.errorf(from.child("path"), "must be an absolute path; begin it with /")
	}
	if tree.Local == "" {
		if !from.child("local").refused {
			t.errorf(from, `a tree needs "local", the directory to copy`)
		}
		return
	}
	directory, ok := t.localName(tree.Local, from)
	if !ok || !t.spend(yamldoc.Size{Values: valuesOfTree}, from) {
		return
	}
	entries, err := t.files.Tree(directory)
	if err != nil {
		t.unreadable(directory, err, from)
		return
	}

	inWalkOrder := func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) }
	for _, name := range slices.SortedFunc(maps.Keys(entries), inWalkOrder) {
		entry, to := entries[name], path.Join("/", base, name)
		if !t.spend(yamldoc.Size{Values: valuesOfTreeEntry, Bytes: len(to) + len(entry.Text) + len(entry.Base64) + len(entry.Link)}, from) {
			return
		}
		if !utf8.ValidString(name) || !utf8.ValidString(entry.Link) {
			t.errorf(from, "the name or the target of %q is not UTF-8; rename it", name)
			continue
		}
		if !s.addEntry(t, to, entry, from.generating(to)) {
			other := s.at.child(s.taken[to].list).childItem(s.taken[to].index)
			t.errorf(from, "the tree holds %s, which %s on line %d already defines; remove one of the two", to, other.path, other.line)
		}
	}
}

// addEntry reports whether the path was free, or waiting to be completed.
func (s *storageSugar) addEntry(t *translator, to string, entry inventory.File, from *origin) bool {
	place, listed := s.taken[to]
	if !listed {
		node := types.Node{Path: to}
		if entry.Link != "" {
			place = slot{"links", len(s.to.Links)}
			s.to.Links = append(s.to.Links, types.Link{Node: node})
		} else {
			place = slot{"files", len(s.to.Files)}
			s.to.Files = append(s.to.Files, types.File{Node: node})
		}
		s.taken[to] = place
		s.at.child(place.list).adoptItem(place.index, from)
	}

	at := s.at.child(place.list).childItem(place.index)
	switch {
	case entry.Link != "" && place.list == "links" && util.NilOrEmpty(s.to.Links[place.index].Target):
		s.to.Links[place.index].Target = &entry.Link
		at.adopt("target", from.generating(to))
	case entry.Link == "" && place.list == "files" && util.NilOrEmpty(s.to.Files[place.index].Contents.Source):
		file := &s.to.Files[place.index]
		t.embed(entry.Content(), &file.Contents)
		at.child("contents").adopt("source", from.generating(to))
		if entry.Executable {
			file.Mode = cmp.Or(file.Mode, new(0o755))
		} else {
			file.Mode = cmp.Or(file.Mode, new(0o644))
		}
	default:
		return false
	}
	return true
}
