package inventory

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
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
	edited := func(oldNew ...string) *RackFile {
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

func TestAProxysPasswordIsWithheldHoweverItIsSpelled(t *testing.T) {
	for address, want := range map[string]string{
		"http://proxy:3128":             "http://proxy:3128",
		"HTTP://a%40b:p%40ss@proxy:80/": "HTTP://a%40b:xxxxx@proxy:80/",
		"http://a:p@s:s@[2001:db8::1]":  "http://a:xxxxx@[2001:db8::1]",
		"http://a:12/34@proxy":          "http://a:xxxxx@proxy",
		"http://token@proxy":            "http://xxxxx@proxy",
		"http://token:@proxy":           "http://xxxxx@proxy",
	} {
		if got := (Settings{Proxy: Proxy{HTTP: address}}).WithoutPasswords().Proxy.HTTP; got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestEachFaultOfARegistrysLogin(t *testing.T) {
	for login, want := range map[string]string{
		"password: hunter2":                    "needs a username",
		"username: robot, password: ''":        "password: is empty",
		"username: robot, password: !hunter2 ": "password: is empty",
		"username: robot, password: a,hunter2": "has an unknown field",
	} {
		_, err := ParseRack([]byte(example(t, "os:", "containerd: {registries: {quay.io: {"+login+"}}}\nos:")))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", login, err, want)
		}
	}
}

func TestARegistrysPasswordFromAVariableOrAFile(t *testing.T) {
	long, dir := strings.Repeat("s3cret", 400), t.TempDir() // As long as a cloud registry's token.
	t.Setenv("PULL_PASSWORD", long)
	must(t, os.WriteFile(filepath.Join(dir, "pull"), []byte(long+"\n"), 0o600))
	with := func(field string) []byte {
		return []byte(example(t, "name: w1", "name: w1\n    containerd: {registries: {quay.example.com: {username: robot, "+field+"}}}"))
	}
	for _, field := range []string{"passwordEnv: PULL_PASSWORD", "passwordFile: pull"} {
		file, err := parseRackFile(filepath.Join(dir, "rack.yaml"), with(field))
		must(t, err)
		if got := asJSON(t, file.Rack.Machines[1].Containerd.Registries["quay.example.com"]); got != asJSON(t, Registry{Username: "robot", Password: long}) {
			t.Errorf("%s: got %.200s", field, got)
		}
		_, err = ParseRack(with(field))
		wantError(t, err, "the daemon reads no file or variable")
	}
	for field, want := range map[string]string{"passwordEnv: NOT_SET": "empty or not set", "password: a, passwordFile: pull": "cannot be used with password"} {
		_, err := parseRackFile(filepath.Join(dir, "rack.yaml"), with(field))
		wantError(t, err, want)
	}
}
