// Package collect merges and orders maps and lists.
package collect

import (
	"iter"
	"maps"
	"slices"
)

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

func Replace[T any](item, _ T) T { return item }

// Or is [cmp.Or] for lists.
func Or[T any](list, fallback []T) []T {
	if len(list) == 0 {
		return fallback
	}
	return list
}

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
