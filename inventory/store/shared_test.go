package store

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

// inGroup is the edit to the example that puts w1 and w2 in a group, with what each says itself. N stands for its number.
func inGroup(group string, own ...string) []string {
	edit := []string{"\nmachines:", "\ngroups: {g: {" + group + "}}\nmachines:"}
	for _, n := range []string{"1", "2"} {
		fields := strings.ReplaceAll(strings.Join(own, "\n    "), "N", n)
		edit = append(edit, "name: w"+n+"\n", "name: w"+n+"\n    groups: g\n    "+fields+"\n")
	}
	return edit
}

func TestMovingValuesIntoAGroupChangesNoMachine(t *testing.T) {
	withAddress := []string{"name: w2\n", "name: w2\n    address: 192.0.2.22\n"}
	f := newFixture(t, slices.Concat(inGroup("", "disk: {kind: ssd}", "bmc: {address: 'https://bmcN', username: root, password: hunter2}",
		"interfaces: {v: {vlan: {id: 20}, addresses: 10.0.20.2N/24}}"), withAddress)...)
	for _, password := range []string{"", ", password: hunter2"} {
		moved := slices.Concat(inGroup("disk: {kind: ssd}, interfaces: {v: {vlan: {id: 20}, networks: 10.0.20.0/24}}, "+
			"bmc: {username: root"+password+"}", "bmc: {address: 'https://bmcN'}"), withAddress)
		if got := f.plan(moved...); !strings.HasPrefix(got, "in-place the file's layout") || strings.Contains(got, "w1") {
			t.Errorf("got %s", got)
		}
		must(t, f.apply(moved...))
	}
	f.restart()
	exported, err := f.Rack().YAML()
	must(t, err)
	if text := string(exported); strings.Contains(text, bmcSecret) || strings.Count(text, "ssd") != 1 || strings.Count(text, "root") != 1 {
		t.Errorf("the export is %s", text)
	}
	if changes, err := f.Apply(parse(t, string(exported))); err != nil || len(changes) > 0 {
		t.Errorf("the export changes %v: %v", changes, err)
	}
	m, _ := f.Machine("w2")
	if got, err := f.BMCPassword(*m.BMC); err != nil || got != bmcSecret || m.Disk.Kind != "ssd" {
		t.Errorf("got %q and %v for %+v", got, err, m)
	}
}

func TestAGroupsStoredPasswordGoesNowhereNew(t *testing.T) {
	f := newFixture(t, inGroup("bmc: {username: root, password: hunter2}", "bmc: {address: 'https://bmcN'}")...)
	for _, login := range []string{"bmc: {username: root}", "bmc: {username: root, password: xxxxx}"} {
		stored := inGroup(login, "bmc: {address: 'https://bmcN'}")
		must(t, f.apply(stored...))
		wantError(t, f.apply(append(stored, "name: cp1\n", "name: cp1\n    groups: g\n    bmc: {address: 'https://new'}\n")...),
			"machine cp1: bmc: needs password")
		err := f.apply(inGroup(login, "bmc: {address: 'https://bmcN', fingerprint: "+strings.Repeat("ab", 32)+"}")...)
		if wantError(t, err, "groups.g.bmc: needs password"); err != nil && strings.Count(err.Error(), "needs password") != 1 {
			t.Errorf("got %v, want one refusal", err)
		}
	}
}

func TestAPasswordLikeAPlaceholderThatWasStoredStillStarts(t *testing.T) {
	f := newFixture(t)
	path := filepath.Join(t.TempDir(), "rack.yaml")
	text := []byte(example(t, onW1("{"+bmcLogin+", password: '${X}'}")...))
	must(t, os.WriteFile(path, text, 0o600))
	_, err := f.ReadRackFile(path)
	wantError(t, err, "use passwordEnv")

	accepted, _ := rackfile.RulesWith(nil).ParseUncapped(path, text) // As a release without that rule did.
	_, err = f.Apply(accepted)
	must(t, err)
	f.restart()
	file, err := f.ReadRackFile(path)
	must(t, err)
	wantError(t, file.Warnings, "use passwordEnv")
}
