package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
)

// earlierSysctlsPath holds, by [sysctlFile], the value that each sysctl had before the agent first set it.
const earlierSysctlsPath = inventory.AgentStateDir + "/sysctls.json"

// setSysctls writes each itself, because systemd-sysctl passes over an unknown name in silence. One that has been
// removed gets its earlier value back. kept lists those that cannot: above all, those that every boot has set before the agent started.
func (s system) setSysctls(sysctls map[string]string) (kept []string, err error) {
	earlier, previous := s.earlierSysctls(), s.sysctlsOfBoot()
	wanted := map[string]bool{}
	for name := range sysctls {
		file := sysctlFile(name)
		_, known := earlier[file]
		if value, err := os.ReadFile(s.procSys(file)); err == nil && !known && previous[file] == "" {
			earlier[file] = strings.TrimSpace(string(value))
		}
		wanted[file] = true
	}
	for _, file := range slices.Sorted(maps.Keys(previous)) {
		if _, err := os.Stat(s.procSys(file)); wanted[file] || err != nil {
			continue
		}
		if value, known := earlier[file]; !known || s.writeSysctl(file, value) != nil {
			kept = append(kept, previous[file])
		}
	}
	maps.DeleteFunc(earlier, func(file, _ string) bool { return !wanted[file] })

	encoded, _ := json.Marshal(earlier)
	errs := []error{
		renameio.WriteFile(s.Path(earlierSysctlsPath), encoded, 0o600),
		renameio.WriteFile(s.Path(inventory.SysctlPath), []byte(ignition.SysctlFile(sysctls)), 0o644),
	}
	for _, name := range slices.Sorted(maps.Keys(sysctls)) {
		if err := s.writeSysctl(sysctlFile(name), sysctls[name]); err != nil {
			errs = append(errs, fmt.Errorf("sysctl %s: %w", name, err))
		}
	}
	return kept, errors.Join(errs...)
}

// earlierSysctls knows none if its file is missing or damaged.
func (s system) earlierSysctls() map[string]string {
	var earlier map[string]string
	if json.Unmarshal([]byte(s.Read(earlierSysctlsPath)), &earlier) != nil || earlier == nil {
		return map[string]string{}
	}
	return earlier
}

// sysctlsOfBoot returns the names in [inventory.SysctlPath], by [sysctlFile].
func (s system) sysctlsOfBoot() map[string]string {
	names := map[string]string{}
	text, _ := os.ReadFile(s.Path(inventory.SysctlPath))
	for line := range strings.Lines(string(text)) {
		if name, _, found := strings.Cut(line, " = "); found && name != "" {
			names[sysctlFile(name)] = name
		}
	}
	return names
}

func (s system) procSys(file string) string { return s.Path("proc/sys/" + file) }

func (s system) writeSysctl(file, value string) error {
	out, err := os.OpenFile(s.procSys(file), os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = out.WriteString(value + "\n")
	return errors.Join(err, out.Close())
}

// sysctlFile follows sysctl.d: where dots part a name, a slash stands for a dot, as in a VLAN's name.
func sysctlFile(name string) string {
	if name[max(strings.IndexAny(name, "./"), 0)] == '/' {
		return name
	}
	return strings.NewReplacer(".", "/", "/", ".").Replace(name)
}
