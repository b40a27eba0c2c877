package boltfile

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// verifyPages finds the damage at which bbolt would fill the memory: a span that
// is not there, or a branch that leads back to itself.
func verifyPages(tx *bolt.Tx) error {
	file, err := os.Open(tx.DB().Path())
	if err != nil {
		return err
	}
	defer file.Close()
	pageBytes := tx.DB().Info().PageSize
	pages, tree := int(tx.Size())/pageBytes, branches{}
	for id := 2; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type == "free" {
			continue
		}
		if id += page.OverflowCount; id >= pages {
			return fmt.Errorf("page %d runs past the end", page.ID)
		}
		if page.Type != "leaf" && page.Type != "freelist" {
			if tree[page.ID], err = childrenOf(file, page.ID*pageBytes, page.Count); err != nil {
				return fmt.Errorf("page %d is no branch", page.ID)
			}
		}
	}
	for id := range tree {
		if tree.loopFrom(id, nil) {
			return fmt.Errorf("the pages under %d lead in a circle", id)
		}
	}
	return nil
}

// childrenOf reads a branch, which bbolt's API does not show. After its header
// come its elements, each of which ends in the number of a page.
func childrenOf(file *os.File, offset, count int) (children []int, err error) {
	const headerBytes, elementBytes = 16, 16
	elements := make([]byte, count*elementBytes)
	_, err = file.ReadAt(elements, int64(offset+headerBytes))
	for element := range slices.Chunk(elements, elementBytes) {
		children = append(children, int(binary.NativeEndian.Uint64(element[8:])))
	}
	return children, err
}

// branches has the children of each page that has any.
type branches map[int][]int

func (b branches) loopFrom(id int, above []int) bool {
	return slices.Contains(above, id) || slices.ContainsFunc(b[id], func(child int) bool { return b.loopFrom(child, append(above, id)) })
}
