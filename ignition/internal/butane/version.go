package butane

import (
	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// version is a version of the flatcar variant.
type version struct {
	name     string
	ignition string
	// lacks lists the keys that only the latest version has.
	lacks []string
}

var (
	first = version{name: "1.0.0", ignition: "3.3.0", lacks: []string{
		"advertisement", "contents_local", "discard", "open_options", "ssh_authorized_keys_local",
	}}
	latest = version{name: "1.1.0", ignition: "3.4.0"}
)

const headerAdvice = `begin the file with "variant: flatcar" and "version: 1.1.0"`

// readHeader falls back on the latest version, so that the rest is still checked.
func (t *translator) readHeader(document *yaml.Node, root *origin) version {
	pairs := t.pairs(document, root)
	read := func(key string) (text string, at *origin, ok bool) {
		for _, p := range pairs {
			if value := yamldoc.Resolve(p.Value); p.Key == key && !yamldoc.IsNull(value) {
				// Decoding reports a value that is no scalar.
				return value.Value, root.key(key, p.Value.Line), value.Kind == yaml.ScalarNode
			}
		}
		t.errorf(root.key(key, root.line), "is missing; %s", headerAdvice)
		return "", nil, false
	}

	if variant, at, ok := read("variant"); ok && variant != "flatcar" {
		t.errorf(at, `the variant %.40q is not supported; write "variant: flatcar"`, variant)
	}
	name, at, ok := read("version")
	if name == first.name {
		return first
	}
	if ok && name != latest.name {
		t.errorf(at, "the flatcar variant has no version %.40q; write %s or %s", name, latest.name, first.name)
	}
	return latest
}
