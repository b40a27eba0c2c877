package term

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/termtest"
)

func TestTableAlignsColourAndWideText(t *testing.T) {
	var out bytes.Buffer
	table := NewTable(&out)
	table.Colour = true
	table.Row("磁盘", "ready", "x").Paint(1, Green)
	table.Row("a\tb", "new", "")
	table.Row("a line that stands apart")
	table.Row("k", "v")
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	const want = "磁盘   \x1b[32mready\x1b[0m   x\na b    new\na line that stands apart\nk   v\n"
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestScreenReplacesWhatItDrewAndNeverWrapsOrScrolls(t *testing.T) {
	got := termtest.Shown(t, 12, 4, func(out io.Writer) {
		fmt.Fprintln(out, "$ prompt")
		s := ScreenOf(out)
		s.Draw(func(t *Table) {
			for range 9 {
				t.Row("first frame")
			}
		})
		s.Draw(func(t *Table) {
			t.Row("w1", "磁盘磁盘磁盘", "unseen")
			t.Row("2nd")
		})
	})
	if diff := cmp.Diff("$ prompt\nw1   磁盘…\n2nd\n", got); diff != "" {
		t.Error(diff)
	}
}
