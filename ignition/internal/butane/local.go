package butane

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// localName cleans a local path. A leading slash means the files directory.
func (t *translator) localName(written string, at *origin) (string, bool) {
	name := path.Join(".", written)
	switch {
	case t.exhausted:
	case t.files == nil:
		t.errorf(at, "%.200q is a local path; give a files directory to read it from", written)
	case name == ".." || strings.HasPrefix(name, "../"):
		t.errorf(at, "%.200q leads outside the files directory; move what it names inside", written)
	default:
		return name, true
	}
	return "", false
}

func (t *translator) read(written string, at *origin) ([]byte, bool) {
	name, ok := t.localName(written, at)
	if !ok {
		return nil, false
	}
	content, err := t.files.Read(name)
	if err != nil {
		t.unreadable(name, err, at)
		return nil, false
	}
	return content, t.spend(yamldoc.Size{Values: 1, Bytes: len(content)}, at)
}

// readText reads a file that goes into a JSON string, which cannot carry other bytes.
func (t *translator) readText(written string, at *origin) (string, bool) {
	content, ok := t.read(written, at)
	if !ok {
		return "", false
	}
	text, fault := yamldoc.Text(content)
	if fault != nil {
		t.errorf(at, "line %d of %.200q is not UTF-8; save the file as UTF-8", fault.Line, written)
		return "", false
	}
	return string(text), true
}

func (t *translator) unreadable(name string, err error, at *origin) {
	if errors.Is(err, fs.ErrNotExist) {
		t.errorf(at, "%.200q does not exist; local paths are relative to the files directory", name)
	} else {
		t.errorf(at, "cannot read %.200q: %v", name, err)
	}
}
