package ignition

import (
	"fmt"
	"io"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
)

// section builds part of a systemd file from alternating keys and values.
func section(name string, pairs ...string) *unit.UnitSection {
	s := &unit.UnitSection{Section: name}
	for i := 0; i < len(pairs); i += 2 {
		add(s, pairs[i], pairs[i+1])
	}
	return s
}

func add(s *unit.UnitSection, key, value string) {
	s.Entries = append(s.Entries, &unit.UnitEntry{Name: key, Value: value})
}

func addEach[T any](s *unit.UnitSection, key string, values []T) {
	for _, value := range values {
		add(s, key, fmt.Sprint(value))
	}
}

func (c *config) enable(name string, sections ...*unit.UnitSection) {
	c.Systemd.Units = append(c.Systemd.Units, types.Unit{Name: name, Enabled: new(true), Contents: new(c.systemdText(sections...))})
}

func (c *config) dropIn(unitName, name string, sections ...*unit.UnitSection) {
	dropIn := types.Dropin{Name: name, Contents: new(c.systemdText(sections...))}
	c.Config = v3_4.Merge(c.Config, types.Config{Systemd: types.Systemd{Units: []types.Unit{{
		Name: unitName, Dropins: []types.Dropin{dropIn},
	}}}})
}

func (c *config) systemdText(sections ...*unit.UnitSection) string {
	for _, s := range sections {
		for _, entry := range s.Entries {
			// Validation has let no such text through. This is for the day that it does.
			if strings.ContainsAny(entry.Value, "\r\n") || strings.HasSuffix(entry.Value, `\`) {
				c.fail(fmt.Errorf("%s cannot be %q in a systemd file", entry.Name, entry.Value))
			}
		}
	}
	text, err := io.ReadAll(unit.SerializeSections(sections))
	c.fail(err)
	return string(text)
}
