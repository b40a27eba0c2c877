package rackfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

// workspace is a rack file whose snippet, in a directory of its own, has files beside it.
type workspace struct {
	t   *testing.T
	dir string
}

func newWorkspace(t *testing.T) workspace {
	w := workspace{t, t.TempDir()}
	w.write("rack.yaml", example(t)+"butane: [bu/a.bu]\n")
	w.write("secret", "secret")
	w.write("bu/a.bu", "the snippet")
	w.write("bu/local", "\x00\xff binary\r\n")
	w.write("bu/tree/etc/tool", "#!/bin/sh\n")
	must(t, os.Chmod(filepath.Join(w.dir, "bu/tree/etc/tool"), 0o700))
	must(t, os.Symlink("/elsewhere", filepath.Join(w.dir, "bu/tree/link")))
	return w
}

func (w workspace) write(name, content string) {
	name = filepath.Join(w.dir, name)
	must(w.t, os.MkdirAll(filepath.Dir(name), 0o700))
	must(w.t, os.WriteFile(name, []byte(content), 0o600))
}

// reading is a check that reads a local file and a tree, and says what it got.
func reading(local string, got *string) inventory.Check {
	return func(r *inventory.Rack) []inventory.Problem {
		text, dir, err := r.Open(r.Butane[0])
		if err != nil {
			return []inventory.Problem{{Message: err.Error()}}
		}
		content, err := dir.Read(local)
		tree, treeErr := dir.Tree("tree")
		if *got = fmt.Sprintf("%q %q %+v %v", text, content, tree, treeErr); err != nil {
			return []inventory.Problem{{Message: err.Error()}}
		}
		return nil
	}
}

func (w workspace) read(local string, got *string) (*inventory.RackFile, error) {
	return Read(filepath.Join(w.dir, "rack.yaml"), reading(local, got))
}

func TestARackCarriesWhatItsSnippetsRead(t *testing.T) {
	w := newWorkspace(t)
	var fromDisk, carried string
	file, err := w.read("local", &fromDisk)
	must(t, err)
	exported, err := file.Rack.YAML()
	must(t, err)
	again, err := Parse(exported, reading("local", &carried))
	must(t, err)
	if carried != fromDisk || !strings.Contains(carried, "Executable:true") || !strings.Contains(carried, "Link:/elsewhere") {
		t.Errorf("from the disk: %s\ncarried: %s", fromDisk, carried)
	}
	if strings.Contains(string(exported), "secret") || again.Rack.SnippetDigests()["bu/a.bu"] != file.Rack.SnippetDigests()["bu/a.bu"] {
		t.Errorf("the digests are %v and %v, for:\n%s", again.Rack.SnippetDigests(), file.Rack.SnippetDigests(), exported)
	}

	w.write("bu/tree/etc/tool", "#!/bin/bash\n")
	edited, err := w.read("local", &fromDisk)
	if must(t, err); edited.Rack.SnippetDigests()["bu/a.bu"] == file.Rack.SnippetDigests()["bu/a.bu"] {
		t.Error("an edit to an included file does not show")
	}

	w.write("rack.yaml", string(exported))
	_, err = w.read("local", &fromDisk)
	wantError(t, err, "differs from the file bu/tree/etc/tool")
}

func TestARackThatStandsAloneReadsNoPath(t *testing.T) {
	w := newWorkspace(t)
	_, err := Parse([]byte(example(t)+"butane: "+filepath.Join(w.dir, "bu/a.bu")), reading("local", new("")))
	wantError(t, err, "the daemon reads no paths")
}

func TestLocalFilesAreConfined(t *testing.T) {
	w := newWorkspace(t)
	must(t, os.Symlink("../secret", filepath.Join(w.dir, "bu/out")))
	must(t, syscall.Mkfifo(filepath.Join(w.dir, "bu/pipe"), 0o600))
	w.write("bu/big", "")
	must(t, os.Truncate(filepath.Join(w.dir, "bu/big"), 1<<40))
	for name, want := range map[string]string{
		"../secret":   "outside the snippet's directory",
		"/etc/passwd": "outside the snippet's directory",
		"out":         "a link that leads outside",
		"pipe":        "not a regular file",
		"absent":      "absent: no such file",
		"big":         "past 16 MiB",
	} {
		_, err := w.read(name, new(""))
		wantError(t, err, want)
	}
}
