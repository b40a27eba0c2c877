package converge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/platform/node"
)

// A testMachine is a directory, with programs that only say that they were run. The scenario reconfigure runs the real ones.
type testMachine struct {
	Machine
	t   *testing.T
	ran []string
	// failing begins the commands that fail.
	failing string
}

func newMachine(t *testing.T) *testMachine {
	m := &testMachine{t: t, failing: "getent"}
	m.Machine = Machine{
		Host: node.Host{Root: t.TempDir(), Run: func(_ context.Context, name string, args ...string) ([]byte, error) {
			command := strings.Join(append([]string{name}, args...), " ")
			if m.ran = append(m.ran, command); strings.HasPrefix(command, m.failing) {
				return nil, errors.New("it fails")
			} else if strings.Contains(command, "LoadState") {
				return []byte("loaded"), nil
			}
			return nil, nil
		}},
		Reach:     func(context.Context) error { return nil },
		AsWritten: func(_ string, content []byte) []byte { return content },
	}
	m.put(ignition.DiskConfigPath, string(config()))
	m.put("/etc/shipped", "flatcar's\n")
	m.put(imageDir+"/etc/shipped", "flatcar's\n")
	m.put("/opt/mine", "the operator's\n")
	m.put("/proc/sys/kernel/random/boot_id", "first")
	return m
}

func (m *testMachine) put(name, text string) {
	m.t.Helper()
	must(m.t, fileutil.Entry{Mode: 0o644, UID: os.Getuid(), GID: os.Getgid(), Content: []byte(text)}.Write(m.Path(name)))
}

func (m *testMachine) to(mode Mode, config []byte) []string {
	m.t.Helper()
	notes, err := m.Converge(m.t.Context(), config, mode)
	must(m.t, err)
	return notes
}

// files describes all but the agent's own records.
func (m *testMachine) files() map[string]string {
	files := map[string]string{}
	must(m.t, filepath.WalkDir(m.Root, func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || strings.HasPrefix(name, m.Path(inventory.AgentStateDir)) || name == m.Path(ignition.PresetPath) {
			return err
		}
		e, err := fileutil.ReadEntry(name)
		if err == nil {
			files[strings.TrimPrefix(name, m.Root)] = fmt.Sprintf("%s %s", e.Mode, e.Content)
		}
		return err
	}))
	return files
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func config(sections ...string) []byte {
	return []byte(`{` + strings.Join(append(sections, `"ignition": {"version": "3.4.0"}`), ", ") + `}`)
}

func file(path, text string) string {
	return fmt.Sprintf(`{"path": %q, "overwrite": true, "contents": {"source": "data:,%s"}}`, path, text)
}

func files(items ...string) string {
	return `"storage": {"files": [` + strings.Join(items, ", ") + `]}`
}

func randomConfig(r *rand.Rand) []byte {
	var fileItems, links []string
	for _, path := range []string{"/etc/shipped", "/opt/mine", "/etc/site/new", "/etc/site/deep/er"} {
		switch text := fmt.Sprint("text", r.IntN(2)); r.IntN(5) {
		case 0:
			fileItems = append(fileItems, file(path, text))
		case 1:
			fileItems = append(fileItems, fmt.Sprintf(`{"path": %q, "append": [{"source": "data:,%s"}]}`, path, text))
		case 2:
			fileItems = append(fileItems, strings.Replace(file(path, text), "{", `{"mode": 384, `, 1))
		case 3:
			links = append(links, fmt.Sprintf(`{"path": %q, "overwrite": true, "target": "/%s"}`, path, text))
		}
	}
	return config(fmt.Sprintf(`"storage": {"files": [%s], "links": [%s]}`, strings.Join(fileItems, ", "), strings.Join(links, ", ")))
}

func TestAMachineEndsTheSameWhateverItWasGivenBefore(t *testing.T) {
	for seed := range uint64(12) {
		r := rand.New(rand.NewPCG(seed, 0))
		changed, fresh := newMachine(t), newMachine(t)
		original := changed.files()
		for range 3 {
			// Some runs fail after the files are written, and so leave both configs on record.
			changed.failing = []string{"getent", "systemctl daemon-reload"}[r.IntN(2)]
			if notes, _ := changed.Converge(t.Context(), randomConfig(r), Restarting); len(notes) > 0 {
				t.Errorf("seed %d: nothing was edited, and it says %q", seed, notes)
			}
		}
		last := randomConfig(r)
		changed.failing = "getent"
		changed.to(Restarting, last)
		fresh.to(Restarting, last)
		if diff := cmp.Diff(fresh.files(), changed.files()); diff != "" {
			t.Errorf("seed %d: beside a fresh machine:\n%s", seed, diff)
		}
		changed.to(Restarting, config())
		if diff := cmp.Diff(original, changed.files()); diff != "" {
			t.Errorf("seed %d: with all of it dropped:\n%s", seed, diff)
		}
	}
}

func TestAnEditedFileIsReportedAndSavedBeforeItIsReplaced(t *testing.T) {
	m := newMachine(t)
	m.to(Quietly, config(files(file("/etc/a", "one"), file("/etc/b", "one"))))
	m.put("/etc/a", "by hand")
	m.put("/etc/b", "by hand")
	notes := m.to(Quietly, config(files(file("/etc/a", "two"), file("/etc/b", "one"))))
	if len(notes) != 2 || m.Read("/etc/a") != "two" || m.Read("/etc/b") != "by hand" {
		t.Fatalf("got %q, with %q and %q", notes, m.Read("/etc/a"), m.Read("/etc/b"))
	}
	if _, saved, _ := strings.Cut(notes[0], "saved as "); m.Read(saved) != "by hand" {
		t.Errorf("%s, and that has %q", notes[0], m.Read(saved))
	}
}

func TestOnlyAChangeThatMayRestartTouchesWhatAServiceReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const unit = `"systemd": {"units": [{"name": "site.service", "enabled": true, "contents": "[Service]\nEnvironmentFile=/etc/site.env"}]}`
		m := newMachine(t)
		m.to(Restarting, config(unit, files(file("/etc/site.env", "one"), file("/etc/note", "one"))))
		next := config(unit, files(file("/etc/site.env", "two"), file("/etc/note", "two")))
		m.ran = nil
		if m.to(Quietly, next); m.Read("/etc/site.env") != "one" || m.Read("/etc/note") != "two" || len(m.ran) > 0 {
			t.Errorf("quietly, it has %v and has run %q", m.files(), m.ran)
		}
		if m.to(Restarting, next); m.Read("/etc/site.env") != "two" || !slices.Contains(m.ran, "systemctl restart -- site.service") {
			t.Errorf("it has %v and has run %q", m.files(), m.ran)
		}
	})
}

func TestAnotherFileSystemIsRefusedBeforeAnythingChanges(t *testing.T) {
	m := newMachine(t)
	_, err := m.Converge(t.Context(), config(`"storage": {"files": [`+file("/etc/a", "one")+
		`], "filesystems": [{"device": "/dev/sdb", "format": "xfs"}]}`), Restarting)
	if err == nil || !strings.Contains(err.Error(), "reinstall") || m.Has("/etc/a") {
		t.Errorf("got %v, and %v", err, m.files())
	}
}

func TestKernelArgumentsOfOthersStay(t *testing.T) {
	m := newMachine(t)
	m.put(grubConfig, "set oem_id=x\nset linux_append=\"$linux_append mine\"\n")
	m.to(BeforeReboot, config(`"kernelArguments": {"shouldExist": ["a=1"]}`))
	m.to(BeforeReboot, config(`"kernelArguments": {"shouldExist": ["a=2"]}`))
	if got := m.Read(grubConfig); got != "set linux_append=\"$linux_append mine a=2\"\nset oem_id=x" {
		t.Errorf("got %q", got)
	}
}

func TestNetworkSettingsThatDoNotReachTheApplianceAreUndone(t *testing.T) {
	const boot, extra = ignition.NetworkDir + "10-boot.network", ignition.NetworkDir + "20-extra.network"
	good, bad := config(files(file(boot, "good"))), config(files(file(boot, "bad"), file(extra, "bad")))
	for _, mode := range []Mode{Restarting, BeforeReboot} {
		synctest.Test(t, func(t *testing.T) {
			m := newMachine(t)
			m.Reach = func(context.Context) error { return map[string]error{"bad": errors.New("no route")}[m.Read(boot)] }
			m.to(Restarting, good)
			_, err := m.Converge(t.Context(), bad, mode)
			if (err == nil) != (mode == BeforeReboot) {
				t.Fatalf("mode %d: got %v", mode, err)
			}
			if reverted, _ := m.EndNetworkTrial(t.Context()); reverted {
				t.Errorf("mode %d: the settings were tried before the reboot", mode)
			}
			m.put("/proc/sys/kernel/random/boot_id", "second")
			reverted, err := m.EndNetworkTrial(t.Context())
			if err != nil || reverted != (mode == BeforeReboot) || m.Read(boot) != "good" || m.Has(extra) || !m.NetworkReverted() {
				t.Errorf("mode %d: got %v and %v, with %v", mode, reverted, err, m.files())
			}
			// The record must not take the files for the new ones, or a second try would write nothing.
			if m.to(BeforeReboot, bad); m.Read(boot) != "bad" || m.NetworkReverted() {
				t.Errorf("mode %d: a second try leaves %v", mode, m.files())
			}
		})
	}
}

func TestKernelArgumentsOutliveAChangeToWhatASnippetAppends(t *testing.T) {
	m := newMachine(t)
	with := func(argument, appended string) []byte {
		return config(`"kernelArguments": {"shouldExist": ["`+argument+`"]}`,
			files(`{"path": "`+grubConfig+`", "append": [{"source": "data:,`+appended+`%0A"}]}`))
	}
	m.put(grubConfig, "shipped\n")
	notes := slices.Concat(m.to(BeforeReboot, with("a=1", "one")), m.to(BeforeReboot, with("a=2", "one")), m.to(BeforeReboot, with("a=2", "two")))
	if got := m.Read(grubConfig); got != "set linux_append=\"$linux_append a=2\"\nshipped\ntwo" || len(notes) > 0 {
		t.Errorf("got %q and %q", got, notes)
	}
}

func TestAnEditAfterAFailureIsNotTakenForTheOriginal(t *testing.T) {
	m := newMachine(t)
	m.failing = "systemctl daemon-reload"
	if _, err := m.Converge(t.Context(), config(files(file("/etc/a", "one"))), Restarting); err == nil {
		t.Fatal("it has not failed")
	}
	m.put("/etc/a", "by hand")
	m.failing = "getent"
	if notes := m.to(Restarting, config()); m.Has("/etc/a") || len(notes) != 1 {
		t.Errorf("got %q, and %v", notes, m.files())
	}
}

func TestNetworkSettingsThatWereNeverLoadedStayOnTrial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const boot = ignition.NetworkDir + "10-boot.network"
		m := newMachine(t)
		m.to(Restarting, config(files(file(boot, "good"))))
		unwritable := file("/opt/mine/below", "text")
		if _, err := m.Converge(t.Context(), config(files(file(boot, "bad"), unwritable)), Restarting); err == nil || m.Read(boot) != "bad" {
			t.Fatalf("got %v, and %v", err, m.files())
		}
		_, err := m.EndNetworkTrial(t.Context())
		must(t, err)
		m.put("/proc/sys/kernel/random/boot_id", "second")
		m.Reach = func(context.Context) error { return errors.New("no route") }
		if reverted, err := m.EndNetworkTrial(t.Context()); !reverted || err != nil || m.Read(boot) != "good" {
			t.Errorf("got %v and %v, with %v", reverted, err, m.files())
		}
	})
}
