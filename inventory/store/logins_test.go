package store

import (
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestAWithheldPasswordGoesOnlyWhereItWent(t *testing.T) {
	f := newFixture(t)
	_, err := f.Apply(parse(t, string(contentOf(t, plainRack))))
	must(t, err)
	stored := asJSON(t, f.Rack())
	exported, err := f.Rack().WithoutPasswords().YAML()
	must(t, err)
	if strings.Contains(string(exported), "s3cret") || asJSON(t, f.Rack()) != stored {
		t.Fatalf("the export has a password, or has cost the stored rack one:\n%s", exported)
	}
	edited := func(oldNew ...string) *inventory.RackFile {
		return parse(t, strings.NewReplacer(oldNew...).Replace(string(exported)))
	}
	if changes, err := f.Apply(edited()); err != nil || len(changes) > 0 {
		t.Errorf("the export changes %v: %v", changes, err)
	}

	const registry, proxy = "containerd.registries.quay.example.com.password: must be given", "proxy.http: needs its password"
	top := func(text string) []string { return []string{"\nos:", "\n" + text + "\nos:"} }
	group := func(text string) []string { return []string{"\ngroups:\n", "\ngroups:\n  other: " + text + "\n"} }
	for _, c := range []struct {
		want   string
		oldNew []string
	}{
		{"quay.example.net.password: must be given", []string{"quay.example.com", "quay.example.net"}},
		{registry, []string{"username: robot", "username: other"}},
		{registry, group("{containerd: {registries: {quay.example.com: {insecure: true}}}}")},
		{registry, group("{containerd: {registries: {ghcr.io: {insecure: true, mirrors: ['https://quay.example.com']}}}}")},
		{registry, top("upstreams: {registries: {ghcr.io: 'http://quay.example.com'}}")},
		{proxy, []string{"proxy.example.com", "proxy.example.net"}},
		{proxy, []string{":3128", ":3129"}},
		{proxy, []string{"alice", "bob"}},
		{proxy, []string{"http://alice", "https://alice"}},
		{proxy, []string{"xxxxx@proxy", "xxxxx@proxy.example.net.proxy"}},
		// The rack and the group have different passwords for this registry, and neither is a new group's.
		{"groups.new.containerd.registries.registry.example.com.password: must be given", []string{"edge", "new"}},
	} {
		_, err := f.Apply(edited(c.oldNew...))
		wantError(t, err, c.want)
	}
	if asJSON(t, f.Rack()) != stored {
		t.Error("a refused rack has changed the stored one")
	}

	_, err = f.Apply(edited(group("{containerd: {registries: {quay.example.com: {username: robot}}}}")...))
	must(t, err)
	if got := f.Rack().Groups["other"].Containerd.Registries["quay.example.com"].Password; got != "s3cret-machine" {
		t.Errorf("the same login in another place has the password %q", got)
	}
}
