package rackfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestEachFaultOfARegistrysLogin(t *testing.T) {
	for login, want := range map[string]string{
		"password: hunter2":                    "needs a username",
		"username: robot, password: ''":        "password: is empty",
		"username: robot, password: !hunter2 ": "password: is empty",
		"username: robot, password: a,hunter2": "has an unknown field",
	} {
		_, err := Parse([]byte(example(t, "os:", "containerd: {registries: {quay.io: {"+login+"}}}\nos:")))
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
		file, err := RulesWith(nil).Parse(filepath.Join(dir, "rack.yaml"), with(field))
		must(t, err)
		if got := asJSON(t, file.Rack.Machines[1].Containerd.Registries["quay.example.com"]); got != asJSON(t,
			inventory.Registry{Username: "robot", Password: long}) {
			t.Errorf("%s: got %.200s", field, got)
		}
		_, err = Parse(with(field))
		wantError(t, err, "the daemon reads no file or variable")
	}
	for field, want := range map[string]string{"passwordEnv: NOT_SET": "empty or not set",
		"password: a, passwordFile: pull": "cannot be used with password"} {
		_, err := RulesWith(nil).Parse(filepath.Join(dir, "rack.yaml"), with(field))
		wantError(t, err, want)
	}
}

func TestTwoSourcesOfARegistrysPasswordAreOneFault(t *testing.T) {
	login := "containerd: {registries: {quay.io: {username: robot, password: a, passwordEnv: B}}}\nos:"
	_, err := Parse([]byte(example(t, "os:", login)))
	wantError(t, err, "cannot be used with password")
	if strings.Contains(err.Error(), "is empty") {
		t.Errorf("a password that is given is called empty: %v", err)
	}
}
