package agent

import (
	"os"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/node"
)

func TestARemovedSysctlGetsItsEarlierValueBack(t *testing.T) {
	const swappiness = "proc/sys/vm/swappiness"
	s := system{node.Host{Root: t.TempDir()}}
	writeFiles(t, s.Root, map[string]string{swappiness: "60\n", inventory.SysctlPath: ignition.SysctlFile(nil), earlierSysctlsPath: ""})
	expect := func(sysctls map[string]string, want string) {
		t.Helper()
		if kept, err := s.setSysctls(sysctls); len(kept) > 0 || err != nil {
			t.Errorf("with %v: got %q, %v", sysctls, kept, err)
		}
		if got, _ := os.ReadFile(s.Path(swappiness)); strings.TrimSpace(string(got)) != want {
			t.Errorf("with %v: got %q, want %s", sysctls, got, want)
		}
	}
	expect(map[string]string{"vm.swappiness": "1"}, "1")
	expect(map[string]string{"vm/swappiness": "2"}, "2")
	expect(nil, "60")

	// From then on it is someone else's.
	writeFiles(t, s.Root, map[string]string{swappiness: "30\n"})
	expect(nil, "30")
	expect(map[string]string{"vm.swappiness": "1"}, "1")
	expect(nil, "30")

	// A name that the kernel does not know leaves nothing to put back.
	if _, err := s.setSysctls(map[string]string{"vm.typo": "1"}); err == nil {
		t.Error("an unknown sysctl was accepted")
	}
	expect(nil, "30")
}

func TestARemovedSysctlOfTheInstallIsReported(t *testing.T) {
	s, installed := system{node.Host{Root: t.TempDir()}}, map[string]string{"vm.swappiness": "1"}
	writeFiles(t, s.Root, map[string]string{
		"proc/sys/vm/swappiness": "1\n", inventory.SysctlPath: ignition.SysctlFile(installed), earlierSysctlsPath: "",
	})
	_, err := s.setSysctls(installed)
	must(t, err)
	if kept, err := s.setSysctls(nil); strings.Join(kept, " ") != "vm.swappiness" || err != nil {
		t.Errorf("got %q, %v", kept, err)
	}
}
