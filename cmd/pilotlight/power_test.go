package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// serveBMC is a Redfish System that starts off, and does as it is told.
func serveBMC(t *testing.T) *httptest.Server {
	var mu sync.Mutex
	system := struct {
		PowerState, ResetType string
		Boot, Actions         json.RawMessage
	}{PowerState: "Off", Actions: []byte(`{"#ComputerSystem.Reset": {"target": "/reset"}}`)}
	bmc := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if _ = json.NewDecoder(r.Body).Decode(&system); r.Method == http.MethodPost {
			system.PowerState = strings.TrimPrefix(system.ResetType, "Force")
		}
		_ = json.NewEncoder(w).Encode(system)
	}))
	t.Cleanup(bmc.Close)
	return bmc
}

func TestPowerCommands(t *testing.T) {
	t.Setenv("PILOTLIGHT_URL", "")
	t.Setenv("PILOTLIGHT_TOKEN", "")
	t.Setenv("BMC_PASSWORD", "hunter2")
	bmc, data := serveBMC(t), t.TempDir()
	pin := fmt.Sprintf("%x", sha256.Sum256(bmc.Certificate().Raw))
	login := "    bmc: {username: admin, passwordEnv: BMC_PASSWORD, address: '" + bmc.URL + "/redfish/v1/Systems/"
	text, err := os.ReadFile(exampleRack)
	text = bytes.Replace(text, []byte("name: w1\n"), []byte("name: w1\n"+login+"1', fingerprint: '"+pin+"'}\n"), 1)
	text = regexp.MustCompile(`(name: w1\n.*\n) +macs: .*\n`).ReplaceAll(text, []byte("$1")) // Discovery is to find them.
	rack, dir := filepath.Join(data, "rack.yaml"), "--data-dir="+data
	if err != nil || os.WriteFile(rack, append(text, login+"2'}\n"...), 0o600) != nil {
		t.Fatal("cannot write the rack file")
	}
	ctx, stop := context.WithCancel(t.Context())
	var daemon sync.WaitGroup
	defer daemon.Wait()
	defer stop()
	daemon.Go(func() {
		run(ctx, []string{"serve", dir, "--rack", rack, "--offline", "--listen", "127.0.0.1:0"}, nil, io.Discard, t.Output())
	})
	deadline := time.Now().Add(time.Minute)
	for _, err := os.Stat(filepath.Join(data, "operator.url")); err != nil; _, err = os.Stat(filepath.Join(data, "operator.url")) {
		if time.Sleep(10 * time.Millisecond); time.Now().After(deadline) {
			t.Fatal(err)
		}
	}

	expect(t, 0, `"bmc": \{\s+"address": \S+\s+"username": "admin"\s+\}`, "validate", "-f", rack, "-o", "json")
	expect(t, 1, `w1 +off *\nw2 +unknown .*not trusted.*bmc.fingerprint: `+pin+`\npilotlight: 1 of 2`, "power", "status", "w1", "w2", dir)
	expect(t, 1, "run `pilotlight install w1`", "install", "w1", "--erase", "--yes", dir)
	expect(t, 0, `^w1: powered on, to boot from the network once\n$`, "install", "w1", dir)

	expect(t, 1, `(?s)Cut the power of w1 \(new\).*not confirmed`, "install", "w1", dir)
	expect(t, 1, `not confirmed`, "power", "off", "w1", dir)
	expect(t, 1, `not confirmed`, "power", "cycle", "w1", dir)
	expect(t, 1, `cp1 has no bmc`, "power", "off", "w1", "cp1", "--yes", dir)
	expect(t, 1, `use text, wide, json or yaml`, "power", "off", "w1", "--yes", "-o", "xml", dir)
	expect(t, 1, `--netboot and --stagger go with`, "power", "off", "w1", "--yes", "--netboot", dir)
	expect(t, 1, `give on, off, cycle or status`, "power", "w1", "off", dir)
	expect(t, 0, `w1 +on +was already on`, "power", "on", "w1", dir)
	expect(t, 1, `(?s)Skipped: cp1 has no bmc.*Starting 2 machines, 1ms apart.*w1 +on.*1 of 2`, "power", "on", "--all", "--stagger=1ms", dir)

	expect(t, 0, `^w1: powered off and on, to boot`, "install", "w1", "--yes", dir)
	expect(t, 0, `^NAME.*\nw1 +on +powered off and on\n$`, "power", "cycle", "w1", "w1", "--yes", dir)
	expect(t, 0, `"state": "off"`, "power", "off", "w1", "-y", "-o", "json", dir)
	expect(t, 1, `(?s)no changes.*w1: powered on, to boot from the network.*w2: .*not trusted`, "apply", "-f", rack, "--install", dir)
}
