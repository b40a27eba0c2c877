package fileutil

import (
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	for _, c := range []struct {
		name, raw, want string
		binaryLine      int
	}{
		{"empty", "", "", 0},
		{"shorter than a mark", "a", "a", 0},
		{"only a mark", "\xff\xfe", "", 0},
		{"UTF-8", "\ufeffé\r\n", "é\r\n", 0},
		{"UTF-16LE", "\xff\xfe\xe9\x00", "é", 0},
		{"UTF-16BE", "\xfe\xff\x00\xe9", "é", 0},
		{"UTF-16, cut short", "\xff\xfea\x00b", "a\ufffd", 0},
		{"pairs across buffers", "\xff\xfe" + strings.Repeat("\x3d\xd8\x00\xde", 3000), strings.Repeat("😀", 3000), 0},
		{"UTF-16 with no mark", "a\x00", "a\x00", 1},
		{"Latin-1", "a\n\xe9", "a\n\xe9", 2},
		{"Latin-1 after a mark", "\ufeffa\n\xe9", "a\n\xe9", 2},
	} {
		text := Text([]byte(c.raw))
		if line := FirstBinaryLine(text); string(text) != c.want || line != c.binaryLine {
			t.Errorf("%s: got %.40q and line %d, want %.40q and line %d", c.name, text, line, c.want, c.binaryLine)
		}
	}
}
