// Package converge changes a running system into what Ignition would make of another config.
//
// It touches only what differs between the configs. Before it does, it records the new config beside the old, since the
// disk may then hold parts of both. So a run that is cut short can be followed by one for either, or for a third.
package converge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/platform/node"
)

const (
	recordPath = inventory.AgentStateDir + "/system.json"
	// originalsDir has what a config has overwritten, and editedDir what a person had changed, below their own paths.
	originalsDir = inventory.AgentStateDir + "/originals"
	editedDir    = inventory.AgentStateDir + "/edited"
	// imageDir has Flatcar's own /etc.
	imageDir = "/usr/share/flatcar"
)

// Machine is the system to change.
type Machine struct {
	node.Host
	// Reach returns nil if a new connection to the appliance works.
	Reach func(context.Context) error
	// AsWritten undoes what the agent itself has done to a file since Ignition wrote it.
	AsWritten func(path string, content []byte) []byte
}

// A Mode says how far a run may go.
type Mode int

// The modes.
const (
	// Quietly makes only the changes that need no restart.
	Quietly Mode = iota
	// Restarting restarts the units that read what has changed.
	Restarting
	// BeforeReboot restarts nothing, and leaves new network settings for the next boot to try.
	BeforeReboot
)

// A run is one change from whatever the machine may hold.
type run struct {
	Machine
	mode Mode
	olds []ignition.Description
	next ignition.Description
	// changed lists the paths to write or remove, sorted.
	changed []string
	notes   []string
}

// recorded returns the descriptions of which the machine may hold parts. At first that is the install's.
func (m Machine) recorded() ([]ignition.Description, error) {
	if record, err := fileutil.LoadJSON[[]ignition.Description](m.Path(recordPath)); err != nil {
		return nil, fmt.Errorf("%s: %w", recordPath, err)
	} else if record != nil {
		return *record, nil
	}
	config, err := os.ReadFile(m.Path(ignition.DiskConfigPath))
	if err != nil {
		return nil, fmt.Errorf("cannot tell what the machine was installed with, so it needs a reinstall: %w", err)
	}
	installed, err := ignition.Describe(config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignition.DiskConfigPath, err)
	}
	return []ignition.Description{withoutContent(installed)}, nil
}

// Adopt records what the machine was installed with, if that has not been done, so that the install's config need not be kept.
func (m Machine) Adopt() error {
	if m.Has(recordPath) {
		return nil
	}
	installed, err := m.recorded()
	if err != nil {
		return err
	}
	return m.record(installed...)
}

func (m Machine) record(descriptions ...ignition.Description) error {
	var distinct []ignition.Description
	for _, d := range descriptions {
		if !slices.ContainsFunc(distinct, func(other ignition.Description) bool { return same(d, other) }) {
			distinct = append(distinct, d)
		}
	}
	return fileutil.SaveJSON(m.Path(recordPath), distinct)
}

// same compares values as they are recorded.
func same(a, b any) bool { return inventory.DigestOf(a) == inventory.DigestOf(b) }

func withoutContent(d ignition.Description) ignition.Description {
	d.Entries = maps.Clone(d.Entries)
	for path, e := range d.Entries {
		e.Content = nil
		d.Entries[path] = e
	}
	return d
}

// Check returns an error if only an install could give the machine that config.
func (m Machine) Check(config []byte) error {
	_, err := m.plan(config, BeforeReboot)
	return err
}

func (m Machine) plan(config []byte, mode Mode) (*run, error) {
	olds, err := m.recorded()
	if err != nil {
		return nil, err
	}
	next, err := ignition.Describe(config)
	if err != nil {
		return nil, err
	}
	if next.Install != olds[0].Install {
		return nil, errors.New("its snippets now say otherwise of disks or file systems, or of files that only a first boot can fetch; " +
			"put that back, or reinstall the machine with `pilotlight replace`")
	}
	r := &run{Machine: m, mode: mode, olds: olds, next: next}
	for _, path := range r.paths() {
		if r.differs(path) && (mode != Quietly || r.isQuiet(path)) {
			r.changed = append(r.changed, path)
		}
	}
	return r, nil
}

// keptByAgent are the files that the agent keeps current by itself.
var keptByAgent = []string{inventory.BannerPath, inventory.SysctlPath}

// paths lists those of any description.
func (r *run) paths() (paths []string) {
	for _, d := range append(slices.Clip(r.olds), r.next) {
		paths = slices.AppendSeq(paths, maps.Keys(d.Entries))
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return slices.Contains(keptByAgent, path) })
}

func (r *run) differs(path string) bool {
	want, wanted := r.next.Entries[path]
	want.Content, want.Effect = nil, ignition.Effect{}
	return slices.ContainsFunc(r.olds, func(old ignition.Description) bool {
		have, had := old.Entries[path]
		have.Effect = ignition.Effect{}
		return had != wanted || !reflect.DeepEqual(have, want)
	})
}

// variants returns what each description has at a path, the new one's first.
func (r *run) variants(path string) (entries []ignition.Entry) {
	for _, d := range append([]ignition.Description{r.next}, r.olds...) {
		if e, found := d.Entries[path]; found {
			entries = append(entries, e)
		}
	}
	return entries
}

func (r *run) isQuiet(path string) bool {
	return !slices.ContainsFunc(r.variants(path), func(e ignition.Entry) bool { return e.Cost != inventory.CostNone })
}

// Converge takes a config that [ignition.Embed] has returned. The notes are for the operator, and may come with an error.
func (m Machine) Converge(ctx context.Context, config []byte, mode Mode) (notes []string, err error) {
	r, err := m.plan(config, mode)
	if err != nil {
		return nil, err
	}
	err = r.converge(ctx)
	if err == nil {
		// The install's config has the old logins, and a reset of the machine would bring all of it back.
		if err := m.Write(ignition.DiskConfigPath, config); err != nil {
			r.notef("cannot update %s: %v", ignition.DiskConfigPath, err)
		}
	}
	return r.notes, err
}

func (r *run) converge(ctx context.Context) error {
	if err := r.record(append(slices.Clip(r.olds), r.outcome()...)...); err != nil {
		return err
	}
	steps := []func(context.Context) error{r.addAccounts, r.writeEntries, r.removeAccounts}
	if r.mode != Quietly {
		steps = slices.Concat([]func(context.Context) error{r.beginNetworkTrial, r.stopUnits}, steps,
			[]func(context.Context) error{r.setKernelArguments, r.removeSysexts, r.tryNetwork, r.startUnits})
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := r.Sync(); err != nil {
		return err
	}
	return r.record(r.outcome()...)
}

// outcome returns what the machine may hold once the run has succeeded.
func (r *run) outcome() (descriptions []ignition.Description) {
	next := withoutContent(r.next)
	if r.mode != Quietly {
		return []ignition.Description{next}
	}
	for _, d := range r.olds {
		d.Entries, d.Passwd = maps.Clone(d.Entries), next.Passwd
		for _, path := range r.changed {
			if e, wanted := next.Entries[path]; wanted {
				d.Entries[path] = e
			} else {
				delete(d.Entries, path)
			}
		}
		descriptions = append(descriptions, d)
	}
	return descriptions
}

func (r *run) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
