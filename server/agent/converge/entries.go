package converge

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

// writeEntries removes what is dropped, children first, and then writes the rest, with hard links last.
func (r *run) writeEntries(ctx context.Context) error {
	var dropped, written, hardLinks []string
	for _, name := range r.changed {
		switch e, wanted := r.next.Entries[name]; {
		case !wanted:
			dropped = append(dropped, name)
		case isHardLink(e):
			hardLinks = append(hardLinks, name)
		default:
			written = append(written, name)
		}
	}
	slices.Reverse(dropped)
	for _, name := range slices.Concat(dropped, written, hardLinks) {
		if err := r.change(ctx, name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return r.lookAtUnchanged()
}

func isHardLink(e ignition.Entry) bool { return e.Type == 0 && e.Target != "" }

// lookAtUnchanged leaves alone a file that has been edited, since it may be one that a service keeps.
func (r *run) lookAtUnchanged() error {
	for _, name := range r.paths() {
		e, wanted := r.next.Entries[name]
		if !wanted || r.differs(name) || name == ignition.PresetPath {
			continue
		}
		present, _ := fileutil.ReadEntry(r.Path(name))
		if _, intact := r.identify(name, present); present != nil && !intact {
			r.notef("%s has been edited on the machine, and is left so, since the rack file has not changed it", name)
		} else if isHardLink(e) && slices.Contains(r.changed, e.Target) {
			if err := r.hardLink(name, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// identify returns the variant that is on the disk, if any is. Of several appended texts, the longest counts.
func (r *run) identify(name string, present *fileutil.Entry) (found ignition.Entry, known bool) {
	for _, e := range r.variants(name) {
		if present != nil && (matches(e, present.Mode, present.Content) || matches(e, present.Mode, r.AsWritten(name, present.Content))) &&
			(!known || found.Appends && (!e.Appends || e.Size > found.Size)) {
			found, known = e, true
		}
	}
	return found, known
}

func matches(e ignition.Entry, mode fs.FileMode, content []byte) bool {
	switch {
	case mode.Type() != e.Type:
		return false
	case e.Type == fs.ModeSymlink:
		return path.Clean(string(content)) == path.Clean(e.Target)
	case e.Type == fs.ModeDir || isHardLink(e):
		return true
	case e.Appends:
		content = content[max(len(content)-e.Size, 0):]
	}
	return fmt.Sprintf("%x", sha256.Sum256(content)) == e.SHA256
}

// change brings one path to the new description, and first saves whatever is there that no description explains.
func (r *run) change(ctx context.Context, name string) error {
	present, err := fileutil.ReadEntry(r.Path(name))
	if err != nil {
		return err
	}
	if present == nil && !r.Has(r.originalPath(name)) {
		if err := r.Write(r.absentPath(name), nil); err != nil {
			return err
		}
	}
	ours, known := r.identify(name, present)
	if present != nil && (!known || present.Mode.IsDir()) && name != ignition.PresetPath {
		if err := r.save(name, *present, known); err != nil {
			return err
		}
	}
	// base is the file without our part in it.
	base, err := r.original(name)
	if err != nil {
		return err
	}
	if known && ours.Appends {
		rest := *present
		rest.Content = rest.Content[:len(rest.Content)-ours.Size]
		if base != nil {
			rest.Mode, rest.UID, rest.GID = base.Mode, base.UID, base.GID
		}
		if base != nil || len(rest.Content) > 0 {
			base = &rest
		}
	}
	if want, wanted := r.next.Entries[name]; wanted {
		return r.write(ctx, name, want, base)
	}
	return cmp.Or(r.restore(name, base), ignoreMissing(os.Remove(r.Path(r.absentPath(name)))))
}

// save keeps what is about to be replaced: for good if a person has edited it, and otherwise until it can be put back.
func (r *run) save(name string, present fileutil.Entry, known bool) error {
	mayBeOriginal := slices.ContainsFunc(r.olds, func(old ignition.Description) bool {
		_, had := old.Entries[name]
		return !had
	})
	if saved := r.originalPath(name); mayBeOriginal && !r.Has(saved) && !r.Has(r.absentPath(name)) {
		return fileutil.SaveJSON(r.Path(saved), present)
	} else if original, err := r.original(name); known || err == nil && original != nil && bytes.Equal(original.Content, present.Content) {
		return nil
	}
	copied := path.Join(editedDir, time.Now().UTC().Format("20060102T150405Z"), name)
	r.notef("%s had been edited on the machine; it is saved as %s", name, copied)
	if err := os.MkdirAll(r.Path(editedDir), 0o700); err != nil {
		return err
	}
	return errors.Join(present.Write(r.Path(copied)), r.Sync())
}

func (r *run) originalPath(name string) string {
	return path.Join(originalsDir, inventory.DigestOf(name)+".json")
}

// absentPath marks that there was no original, so that whatever is found later is an edit.
func (r *run) absentPath(name string) string { return r.originalPath(name) + ".absent" }

// original returns what was at a path before any config, or nil. For what the install has overwritten, that is the image's.
func (r *run) original(name string) (*fileutil.Entry, error) {
	saved, err := fileutil.LoadJSON[fileutil.Entry](r.Path(r.originalPath(name)))
	if saved != nil || err != nil || !strings.HasPrefix(name, "/etc/") {
		return saved, err
	}
	return fileutil.ReadEntry(r.Path(imageDir + name))
}

func (r *run) write(ctx context.Context, name string, want ignition.Entry, base *fileutil.Entry) (err error) {
	if isHardLink(want) {
		return r.hardLink(name, want)
	}
	e := fileutil.Entry{Mode: want.Type | 0o644, UID: os.Getuid(), GID: os.Getgid(), Content: want.Content}
	switch {
	case want.Type == fs.ModeSymlink:
		e.Content = []byte(want.Target)
	case base != nil && base.Mode.Type() == want.Type && (want.Appends || want.Type == fs.ModeDir):
		e = *base
		e.Content = slices.Concat(base.Content, want.Content)
	case base != nil && want.Appends:
		return errors.New("is no regular file, so nothing can be appended to it")
	case want.Type == fs.ModeDir:
		e.Mode = fs.ModeDir | 0o755
	}
	if want.Mode != nil {
		e.Mode = want.Type | fs.FileMode(*want.Mode).Perm() // Ignition drops the special bits too.
	}
	if e.UID, err = r.idOf(ctx, "passwd", want.User.ID, want.User.Name, e.UID); err != nil {
		return err
	}
	if e.GID, err = r.idOf(ctx, "group", want.Group.ID, want.Group.Name, e.GID); err != nil {
		return err
	}
	return e.Write(r.Path(name))
}

func (r *run) hardLink(name string, want ignition.Entry) error {
	if err := cmp.Or(os.MkdirAll(r.Path(path.Dir(name)), 0o755), ignoreMissing(os.Remove(r.Path(name)))); err != nil {
		return err
	}
	return os.Link(r.Path(want.Target), r.Path(name))
}

// restore puts base back or, without one, removes the path. A directory that holds anything stays.
func (r *run) restore(name string, base *fileutil.Entry) error {
	if base != nil {
		if err := base.Write(r.Path(name)); err != nil {
			return err
		}
		// The saved copy goes only once the file is safe. Without it, a repeat takes the file for an original again.
		return cmp.Or(r.Sync(), ignoreMissing(os.Remove(r.Path(r.originalPath(name)))))
	}
	if info, err := os.Lstat(r.Path(name)); err == nil && info.IsDir() {
		if os.Remove(r.Path(name)) != nil {
			r.notef("%s is not empty, so it stays", name)
		}
	} else if err := ignoreMissing(os.Remove(r.Path(name))); err != nil {
		return err
	}
	// An empty directory can count too: containerd would find no mirror in it.
	for dir := path.Dir(name); strings.HasPrefix(dir, "/etc/") && !r.Has(imageDir+dir); dir = path.Dir(dir) {
		if _, wanted := r.next.Entries[dir]; wanted || syscall.Rmdir(r.Path(dir)) != nil {
			break
		}
	}
	return nil
}
