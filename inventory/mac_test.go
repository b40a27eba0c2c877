package inventory

import (
	"strings"
	"testing"
)

func TestMACSpellings(t *testing.T) {
	want := MAC{0x02, 0x54, 0x00, 0xab, 0x0c, 0xde}
	for _, text := range []string{
		"02:54:00:ab:0c:de", "02-54-00-AB-0C-DE", "0254.00ab.0cde", "0254-00ab-0cde", "025400-ab0cde",
		"02 54 00 ab 0c de", "02.54.00.ab.0c.de", "025400AB0CDE", "2:54:0:ab:c:de",
	} {
		if got, err := ParseMAC(text); err != nil || got != want {
			t.Errorf("%q gave %x, %v", text, got, err)
		}
	}
	// This is a number too, but no spreadsheet writes one so.
	if _, err := ParseMAC("5e1234567890"); err != nil {
		t.Error(err)
	}
}

func TestMACRefusals(t *testing.T) {
	for cause, texts := range map[string][]string{
		"such as": {
			"", "02:54:00:ab:0c", "02:54:00:ab:0c:de:01:02", "02:54-00:ab:0c:de", "02:54::ab:0c:de",
			"254.ab.cde", "025:4:00:ab:0c:de", "02:54:00:ab:0c:dg", "192.0.2.1",
		},
		"into a number": {"5.254E+11", "5,254E+11", "5e+11", "525400000001.0", "525,400,000,001"},
		"leading zeros": {"25400000001"},
	} {
		for _, text := range texts {
			if _, err := ParseMAC(text); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q gave %v, want %q", text, err, cause)
			}
		}
	}
}
