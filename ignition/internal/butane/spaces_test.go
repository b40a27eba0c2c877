package butane

import (
	"slices"
	"strings"
	"testing"
)

func TestANoBreakSpaceIsNamedOnItsLine(t *testing.T) {
	const header = "variant: flatcar\nversion: 1.1.0\n"
	for text, line := range map[string]int{
		"variant:~flatcar\nversion: 1.1.0\n":                                                 1,
		"variant: flatcar~\nversion: 1.1.0\n":                                                1,
		header + "storage:\n~~files:\n~~~~- path: /a\n":                                      4,
		header + "storage:\n  files:\n    -~path: /a\n":                                      5,
		header + "storage:\n  files:\n    - path:~/a\n":                                      5,
		header + "storage:\n  files: # a~b\n    - path: /a\n      contents: {inline: a~b}\n": 0,
	} {
		findings := Translate([]byte(strings.ReplaceAll(text, "~", "\u00a0")), nil).Findings
		named := slices.ContainsFunc(findings, func(f Finding) bool { return f.Line == line && strings.Contains(f.Message, "no-break space") })
		if line > 0 && !named || line == 0 && len(findings) > 0 {
			t.Errorf("%q gave %v, want the character named on line %d", text, findings, line)
		}
	}
}
