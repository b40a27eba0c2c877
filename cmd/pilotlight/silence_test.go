package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// restoredDaemon serves a backup of a rack that was ready, and can reach none of it. It returns the data directory.
func restoredDaemon(t *testing.T) string {
	const release = "testdata/released/format-1/"
	dataDir := t.TempDir()
	expect(t, 0, "restored the rack", "restore", release+"rack.backup", "--passphrase-file", release+"passphrase", "--data-dir", dataDir)
	startDaemon(t, dataDir)
	return dataDir
}

func TestARestoredDaemonCallsNoMachineReadyUntilItHearsFromIt(t *testing.T) {
	if !cutOff(t) {
		return
	}
	dataDir := "--data-dir=" + restoredDaemon(t)
	expect(t, 0, `(?m)^cp1 +unknown .*has not called since the daemon started`, "machines", dataDir)
	expect(t, 0, `\Acp1 is unknown: .*\nLast seen: +never.*\nLast known phase: +ready\n`, "explain", "cp1", dataDir)
	expect(t, 0, `No word from 5 machine\(s\): .*cp1`, "status", dataDir)
	expect(t, exitTimedOut, `machine cp1 is unknown(?s:.*)still waiting for`, "wait", "--for=machines", "--timeout=0", "cp1", dataDir)
	expect(t, exitTimedOut, `still waiting for`, "wait", "--for=installed", "--timeout=0", "cp1", dataDir)
}

func TestAnUpgradesPlanNamesTheMachinesThatHaveDrifted(t *testing.T) {
	if !cutOff(t) {
		return
	}
	dataDir := "--data-dir=" + restoredDaemon(t)
	exported := filepath.Join(t.TempDir(), "rack.yaml")
	check(t, os.CopyFS(filepath.Dir(exported), os.DirFS("testdata/released/format-1")))
	text, err := os.ReadFile(exported)
	check(t, err)
	text = regexp.MustCompile(`(?m)^machines:`).ReplaceAll(text, []byte("hostname: '{name}.renamed'\nmachines:"))
	check(t, os.WriteFile(exported, text, 0o600))
	expect(t, 0, "reinstall", "apply", "-f", exported, dataDir)
	for _, command := range [][]string{{"upgrade", "--dry-run"}, {"upgrade", "status"}} {
		expect(t, 0, `(?m)^cp1 +drift, until .pilotlight replace --drifted. reinstalls it: hostname`, append(command, dataDir)...)
	}
}
