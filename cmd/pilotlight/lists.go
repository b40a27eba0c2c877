package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// filtered returns the items that match, and leaves the slice as it is.
func filtered[T any](items []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(item) })
}

func mapped[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func texts[T ~string](words []T) []string {
	return mapped(words, func(word T) string { return string(word) })
}

func joined[T ~string](words []T) string { return cmp.Or(strings.Join(texts(words), ","), "-") }

// someOf lists names, or the first few of many.
func someOf(names []string) string {
	const most = 6
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}
