// Package collect merges and orders maps and lists.
package collect

import (
	"iter"
	"maps"
	"slices"
)

// Merge lays more over base, and changes neither. over combines an item with the one of the same key in base.
func Merge[T any](base, more map[string]T, over func(item, base T) T) map[string]T {
	if len(more) == 0 {
		return base
	}
	all := make(map[string]T, len(base)+len(more))
	maps.Copy(all, base)
	for key, item := range more {
		all[key] = over(item, base[key])
	}
	return all
}

// Replace is the over function of [Merge] that lets the item win.
func Replace[T any](item, _ T) T { return item }

// Or is [cmp.Or] for lists.
func Or[T any](list, fallback []T) []T {
	if len(list) == 0 {
		return fallback
	}
	return list
}

// InOrder iterates over a map in the order of its keys.
func InOrder[T any](items map[string]T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		if len(items) == 0 {
			return
		}
		for _, key := range slices.Sorted(maps.Keys(items)) {
			if !yield(key, items[key]) {
				return
			}
		}
	}
}
