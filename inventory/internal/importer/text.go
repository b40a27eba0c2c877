package importer

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	widths "golang.org/x/text/width"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// decode returns UTF-8 with Unix line ends.
func decode(source []byte) (string, error) {
	switch {
	case len(source) > MaxBytes:
		return "", fmt.Errorf("is larger than %d MiB, the most that can be imported", MaxBytes>>20)
	case bytes.HasPrefix(source, []byte("PK\x03\x04")), bytes.HasPrefix(source, []byte("\xd0\xcf\x11\xe0")):
		return "", errors.New("is a workbook or an archive; save the sheet as CSV")
	}
	decoded := fileutil.Text(source)
	hasByteOrderMark := !bytes.Equal(decoded, source)
	if !hasByteOrderMark && !utf8.Valid(source) {
		decoded, _ = charmap.Windows1252.NewDecoder().Bytes(source) // Every byte has a character.
	}
	// DOS programs end a file with Ctrl-Z.
	text := lineEnds.Replace(strings.TrimRight(string(decoded), "\x1a\x00"))
	switch {
	case strings.ContainsRune(text, 0) || !utf8.ValidString(text):
		return "", errors.New("is not text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark; save it as UTF-8")
	case strings.TrimSpace(text) == "":
		return "", errors.New("is empty")
	case strings.Count(text, "\n") > maxLines:
		return "", fmt.Errorf("has more than %d lines; import it in parts", maxLines)
	}
	return text, nil
}

// plain undoes what web pages, word processors and East Asian keyboards do to text.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r < utf8.RuneSelf:
			return r
		case unicode.Is(unicode.Cf, r):
			return -1
		case unicode.IsSpace(r):
			return ' '
		case unicode.Is(unicode.Pd, r):
			return '-'
		}
		return r
	}, widths.Fold.String(text))
}

// split cuts a list at any of the separators, and drops padding and empty items.
func split(list, separators string) []string {
	items := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(separators, r) })
	return slices.DeleteFunc(collect.Map(items, strings.TrimSpace), func(item string) bool { return item == "" })
}

// squash leaves only letters and digits, in lower case.
func squash(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// byWord turns a list of words for each meaning into a meaning for each word.
func byWord[T comparable](words map[T]string) map[string]T {
	meanings := map[string]T{}
	for meaning, list := range words {
		for word := range strings.FieldsSeq(list) {
			meanings[word] = meaning
		}
	}
	return meanings
}
