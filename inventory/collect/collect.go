// Package collect merges, filters and orders maps and lists.
package collect

import (
	"cmp"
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

// Map converts each item. It returns nil if there are none.
func Map[T, U any](items []T, convert func(T) U) []U {
	converted := slices.Grow([]U(nil), len(items))
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// Flat joins the lists that each item converts to. It returns nil if all are empty.
func Flat[T, U any](items []T, convert func(T) []U) []U { return slices.Concat(Map(items, convert)...) }

// Filter returns the items that match in a new list, which is nil if none does.
func Filter[T any](items []T, matches func(T) bool) (kept []T) {
	for _, item := range items {
		if matches(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Without returns a copy of the items that lacks one.
func Without[T comparable](items []T, unwanted T) []T {
	return Filter(items, func(item T) bool { return item != unwanted })
}

// Find returns the first item that matches.
func Find[T any](items []T, matches func(T) bool) (first T, found bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return first, false
}

// Count returns how many items match.
func Count[T any](items []T, matches func(T) bool) (n int) {
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

// Unique is a [Filter] that keeps the first of each set of equal items.
func Unique[T comparable](items []T) []T {
	seen := map[T]bool{}
	return Filter(items, func(item T) bool {
		first := !seen[item]
		seen[item] = true
		return first
	})
}

// Sorted sorts the items in place, and drops those that repeat.
func Sorted[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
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
