package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

func texts[T ~string](words []T) []string {
	return collect.Map(words, func(word T) string { return string(word) })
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
