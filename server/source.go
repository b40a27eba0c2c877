package server

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/pilotlight/pilotlight/inventory"
)

// notice is something to tell the operator for as long as the rack is the one that it is about.
type notice struct {
	rack *inventory.Rack
	text string
}

// ifChanged keeps a mere restart from undoing what has been applied through the API.
func (d *daemon) ifChanged(file *inventory.RackFile) *inventory.RackFile {
	if file == nil {
		return nil
	}
	for _, warning := range file.Warnings {
		d.Log.Warn(warning.String())
	}
	if !d.store.HasApplied(file) {
		return file
	}
	if changes, _ := d.store.Plan(file); len(changes) > 0 {
		d.notify("the rack has been changed through the API since %s was, and is kept; see `pilotlight apply --dry-run`", d.RackFile)
	}
	return nil
}

// applyFile lets an edited file win, but first saves what was applied through the API.
func (d *daemon) applyFile(file *inventory.RackFile) error {
	file.Consent.Prune = d.Prune
	var saved string
	if planned, _ := d.store.Plan(file); len(planned) > 0 && len(inventory.Refusals(planned)) == 0 && d.store.Edited() {
		saved = filepath.Join(d.DataDir, "replaced-"+time.Now().UTC().Format("20060102-150405")+".yaml")
		text, err := d.store.Rack().WithoutPasswords().YAML()
		if err == nil {
			err = renameio.WriteFile(saved, text, 0o600)
		}
		if err != nil {
			return fmt.Errorf("save the rack that %s would replace: %w", d.RackFile, err)
		}
	}
	changes, err := d.store.Apply(file)
	if err != nil {
		return err
	}
	if d.logChanges(changes); saved != "" {
		d.notify("%s has replaced a rack that was changed through the API; that one is saved as %s, but for its passwords", d.RackFile, saved)
	}
	return nil
}

// notify is called only while the daemon starts.
func (d *daemon) notify(format string, args ...any) {
	d.notice = notice{d.store.Rack(), fmt.Sprintf(format, args...)}
	d.Log.Warn(d.notice.text)
}
