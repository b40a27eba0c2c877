package converge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// startTime is how long a restarted service must stay up. systemd calls most started as soon as they are forked.
const startTime = 3 * time.Second

// switched lists the units that are enabled or disabled in one description and not so in another.
func (r *run) switched() (names []string) {
	for _, old := range r.olds {
		for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(old.Enabled)), maps.Keys(r.next.Enabled)) {
			was, wasSet := old.Enabled[name]
			if is, isSet := r.next.Enabled[name]; is != was || isSet != wasSet {
				names = append(names, name)
			}
		}
	}
	return collect.Sorted(names)
}

// affected lists those, and the units that read a path that changes.
func (r *run) affected() []string {
	names := r.switched()
	for _, e := range collect.Flat(r.changed, r.variants) {
		names = append(names, e.Units...)
	}
	return collect.Sorted(names)
}

// ends reports whether a fresh install would not run a unit that the machine may be running.
func (r *run) ends(name string) bool {
	enabled, set := r.next.Enabled[name]
	file, kept := r.next.Entries[ignition.UnitPath(name)]
	changed, switched := slices.Contains(r.changed, ignition.UnitPath(name)), slices.Contains(r.switched(), name)
	shipped := r.Has("/usr/lib/systemd/system/" + name)
	return changed && (file.Target == "/dev/null" || !kept && !shipped) || switched && !enabled && (set || !shipped)
}

// stopUnits comes while their files still say how to stop them, and which links enable them.
func (r *run) stopUnits(ctx context.Context) error {
	if err := r.stopEnded(ctx, "loaded"); err != nil {
		return err
	}
	for _, name := range r.switched() {
		if !r.next.Enabled[name] {
			_ = r.Systemctl(ctx, "disable", "--no-reload", "--", name) // It may not exist, or be masked.
		}
	}
	return nil
}

func (r *run) stopEnded(ctx context.Context, loadState string) error {
	for _, name := range r.affected() {
		if r.ends(name) && r.mode == Restarting && ignition.Restartable(name) && r.property(ctx, name, "LoadState") == loadState {
			if err := r.Systemctl(ctx, "stop", "--", instances(name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) startUnits(ctx context.Context) error {
	if slices.ContainsFunc(r.changed, func(name string) bool { return strings.HasPrefix(name, ignition.CertificateDir) }) {
		if _, err := r.Run(ctx, "update-ca-certificates"); err != nil {
			return err
		}
	}
	if err := r.enableUnits(ctx); err != nil || r.mode == BeforeReboot {
		return err
	}
	// A unit that a sysext upholds has started again before it was masked.
	if err := r.stopEnded(ctx, "masked"); err != nil {
		return err
	}
	var restarted []string
	for _, name := range r.affected() {
		verb := map[bool]string{true: "restart", false: "try-restart"}[r.next.Enabled[name] && !isTemplate(name)]
		if r.ends(name) || !ignition.Restartable(name) || r.property(ctx, name, "LoadState") != "loaded" {
			continue
		}
		wasFailed := verb == "try-restart" && r.property(ctx, name, "ActiveState") == "failed"
		if err := r.Systemctl(ctx, verb, "--", instances(name)); err != nil {
			return fmt.Errorf("%s does not start: %s\n%w", name, r.lastWords(ctx, name), err)
		} else if !wasFailed {
			restarted = append(restarted, name)
		}
	}
	return r.checkRunning(ctx, restarted)
}

// enableUnits does what the presets do at a first boot.
func (r *run) enableUnits(ctx context.Context) error {
	for _, name := range r.paths() {
		unit, isUnit := strings.CutPrefix(name, ignition.UnitPath(""))
		if isUnit && r.next.Enabled[unit] && slices.Contains(r.changed, name) {
			_ = r.Systemctl(ctx, "disable", "--no-reload", "--", unit) // Its [Install] section may have changed.
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.next.Enabled)) {
		if r.next.Enabled[name] && (slices.Contains(r.switched(), name) || slices.Contains(r.changed, ignition.UnitPath(name))) {
			// A unit that a sysext is yet to bring cannot be enabled, at a first boot either.
			if err := r.Systemctl(ctx, "enable", "--no-reload", "--", name); err != nil {
				r.notef("cannot enable %s: %v", name, err)
			}
		}
	}
	for _, name := range r.switched() {
		if _, set := r.next.Enabled[name]; !set {
			_ = r.Systemctl(ctx, "preset", "--no-reload", "--preset-mode=enable-only", "--", name)
		}
	}
	return r.Systemctl(ctx, "daemon-reload")
}

func (r *run) checkRunning(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	time.Sleep(startTime)
	for _, name := range names {
		if state := r.property(ctx, name, "SubState"); state == "failed" || strings.HasPrefix(state, "auto-restart") {
			return fmt.Errorf("%s has failed: %s", name, r.lastWords(ctx, name))
		}
	}
	return nil
}

// lastWords says how a unit has ended. Its own output follows on further lines, which read-only callers do not see.
func (r *run) lastWords(ctx context.Context, name string) string {
	journal, _ := r.Run(ctx, "journalctl", "--lines=10", "--output=cat", "--unit", name)
	return fmt.Sprintf("%s, with status %s\n%s", r.property(ctx, name, "Result"), r.property(ctx, name, "ExecMainStatus"), journal)
}

func (r *run) property(ctx context.Context, unit, name string) string {
	if isTemplate(unit) && name == "LoadState" {
		return "loaded"
	}
	value, _ := r.Run(ctx, "systemctl", "show", "--value", "--property", name, "--", unit)
	return strings.TrimSpace(string(value))
}

func isTemplate(name string) bool { return strings.Contains(name, "@.") }

// instances turns a template's name into a pattern for those that run.
func instances(name string) string { return strings.Replace(name, "@.", "@*.", 1) }
