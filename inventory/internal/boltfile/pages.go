package boltfile

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// A page has a header, and then its elements.
const headerBytes, elementBytes = 16, 16

// verifyPages finds the damage at which bbolt would fill the memory: a span that
// is not there, or a branch that leads back to itself.
func verifyPages(tx *bolt.Tx) error {
	file, err := os.Open(tx.DB().Path())
	if err != nil {
		return err
	}
	defer file.Close()
	pageBytes := tx.DB().Info().PageSize
	pages, tree := int(tx.Size())/pageBytes, pageTree{}
	for id := 2; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type == "free" {
			continue
		}
		id += page.OverflowCount
		if id >= pages {
			return fmt.Errorf("page %d runs past the end", page.ID)
		}
		switch {
		case page.Type == "freelist":
		case headerBytes+page.Count*elementBytes > (1+page.OverflowCount)*pageBytes:
			return fmt.Errorf("page %d claims more elements than it can hold", page.ID)
		case page.Type == "leaf":
			tree[page.ID] = nil
		default: // bbolt takes any other for a branch.
			if tree[page.ID], err = childrenOf(file, page.ID*pageBytes, page.Count); err != nil {
				return err
			}
		}
	}
	for id := range tree {
		if tree.hasBadPointer(id, nil) {
			return fmt.Errorf("page %d has a cyclic or dangling child pointer", id)
		}
	}
	return tx.ForEach(func(_ []byte, b *bolt.Bucket) error {
		// A small bucket has no page of its own.
		if root := int(b.Root()); root != 0 && tree.hasBadPointer(root, nil) {
			return fmt.Errorf("a bucket begins at page %d, which is not in use", root)
		}
		return nil
	})
}

// childrenOf reads a branch, which bbolt's API does not show. Each element ends in the number of a page.
func childrenOf(file *os.File, offset, count int) (children []int, err error) {
	elements := make([]byte, count*elementBytes)
	_, err = file.ReadAt(elements, int64(offset+headerBytes))
	for element := range slices.Chunk(elements, elementBytes) {
		children = append(children, int(binary.NativeEndian.Uint64(element[8:])))
	}
	return children, err
}

// A pageTree has the children of each page that is in use.
type pageTree map[int][]int

// hasBadPointer reports whether that page, or one below it, has a cyclic or dangling child pointer.
func (t pageTree) hasBadPointer(id int, above []int) bool {
	children, inUse := t[id]
	if !inUse || slices.Contains(above, id) {
		return true
	}
	return slices.ContainsFunc(children, func(child int) bool { return t.hasBadPointer(child, append(above, id)) })
}
