package server

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/ignition"
)

var fencedYAML = regexp.MustCompile("(?ms)^```yaml\n(.*?)^```")

// In the manual, a YAML block is a Butane config, a Kubernetes object, or top-level
// keys that stand in for those of the example rack.
func TestEveryExampleIsValid(t *testing.T) {
	t.Setenv("BMC_PASSWORD", "example")
	examples, _ := filepath.Glob("../deploy/examples/*.yaml")
	for _, path := range examples {
		_, err := ReadRackFile(path)
		must(t, err)
	}
	pages, _ := filepath.Glob("../docs/*.md")
	checked := 0
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, block := range fencedYAML.FindAllSubmatch(text, -1) {
			checked++
			if err := checkExample(t, block[1]); err != nil {
				t.Errorf("%s:\n%s\n%v", page, block[1], err)
			}
		}
	}
	if checked < 5 || len(examples) < 2 {
		t.Errorf("found only %d blocks and %d files", checked, len(examples))
	}
}

func checkExample(t *testing.T, text []byte) error {
	if strings.HasPrefix(string(text), "variant:") {
		if _, problems := ignition.Translate("block", text, "../deploy/examples"); len(problems) > 0 {
			return problems
		}
		return nil
	}
	if regexp.MustCompile(`^apiVersion: (sdn\.)?cozystack\.io/`).Match(text) {
		return nil // The platform's tests show these to an API server.
	}
	var rack, keys map[string]any
	base, err := os.ReadFile("../deploy/examples/rack.yaml")
	must(t, err)
	must(t, yaml.Unmarshal(base, &rack))
	if err := yaml.UnmarshalStrict(text, &keys); err != nil {
		return err
	}
	maps.Copy(rack, keys)
	whole, err := yaml.Marshal(rack)
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../deploy/examples")))
	must(t, os.WriteFile(filepath.Join(dir, "block.yaml"), whole, 0o600))
	_, err = ReadRackFile(filepath.Join(dir, "block.yaml"))
	return err
}

// BenchmarkValidate reads 10,000 machines that each have a bond, a VLAN, a label
// and their group's snippet, and then each a snippet of its own too. The peer is
// a YAML library that only parses the file.
func BenchmarkValidate(b *testing.B) {
	b.Run("shared", func(b *testing.B) { benchmarkValidate(b, "") })
	b.Run("own", func(b *testing.B) {
		benchmarkValidate(b, `    butane: "variant: flatcar\nversion: 1.1.0\nstorage: {files: [{path: /etc/b, contents: {inline: w%[1]d}}]}"`+"\n")
	})
}

func benchmarkValidate(b *testing.B, moreFields string) {
	var text strings.Builder
	text.WriteString(`apiVersion: pilotlight/v1
kind: Rack
name: big
network: {subnets: [{cidr: 172.16.0.0/16}]}
os: {version: 4593.2.5}
kubernetes: {version: 1.34.3, podCIDR: 10.0.0.0/9, serviceCIDR: 10.128.0.0/16}
groups:
  bonded:
    interfaces: {bond0: {bond: {mode: 802.3ad}}, data: {vlan: {id: 100}}}
    butane: "variant: flatcar\nversion: 1.1.0\nstorage: {files: [{path: /etc/a}]}"
machines:
  - {name: cp, macs: 02:00:00:00:00:01, address: 172.16.0.1, roles: control-plane}
`)
	for i := range 9_999 {
		fmt.Fprintf(&text, `  - name: w%d
    macs: [02:00:00:01:%02x:%02x, 02:00:00:02:%02[2]x:%02[3]x]
    address: 172.16.%[2]d.%[3]d
    disk: {serial: S%[1]d}
    groups: [bonded]
    labels: {slot: s%[1]d}
    interfaces: {data: {addresses: [172.17.%[2]d.%[3]d/16]}}
`+moreFields, i, 1+i/250, 1+i%250)
	}
	path := filepath.Join(b.TempDir(), "rack.yaml")
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		b.Fatal(err)
	}
	for name, work := range map[string]func() error{
		"pilotlight": func() error { _, err := ReadRackFile(path); return err },
		"peer":       func() error { _, err := yaml.YAMLToJSON([]byte(text.String())); return err },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := work(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
