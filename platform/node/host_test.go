package node

import (
	"context"
	"errors"
	"os"
	"testing"
)

func TestAConfigurationThatFailsItsCheckIsNeverUsed(t *testing.T) {
	var told string
	h := Host{t.TempDir(), func(_ context.Context, _ string, args ...string) ([]byte, error) {
		told = args[0]
		return nil, nil
	}}
	check := func(path string) error {
		if text, _ := os.ReadFile(path); string(text) == "bad" {
			return errors.New("bad")
		}
		return nil
	}
	for _, tc := range []struct{ config, told, inUse string }{
		{"", "", ""}, {"a", "reload-or-restart", "a"}, {"a", "start", "a"},
		{"bad", "", "a"}, {"b", "reload-or-restart", "b"}, {"", "stop", ""},
	} {
		told = ""
		err := h.Serve(t.Context(), "unit", "/etc/config", tc.config, check)
		if inUse, _ := os.ReadFile(h.Path("/etc/config")); string(inUse) != tc.inUse || told != tc.told ||
			(err != nil) != (tc.config == "bad") {
			t.Errorf("%+v: systemd was told %q, with %q in use: %v", tc, told, inUse, err)
		}
	}
}

func TestAUnitThatDiesOfItsReloadIsRestarted(t *testing.T) {
	var told string
	h := Host{t.TempDir(), func(_ context.Context, _ string, args ...string) ([]byte, error) {
		if told = args[0]; told != "restart" {
			return nil, errors.New("a fatal signal was delivered")
		}
		return nil, nil
	}}
	if err := h.Serve(t.Context(), "unit", "/etc/config", "a", func(string) error { return nil }); err != nil || told != "restart" {
		t.Errorf("got %v, after %q", err, told)
	}
}
