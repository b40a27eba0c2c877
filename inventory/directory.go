package inventory

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// What snippets refer to is kept in the database, and sent whole with each apply.
const (
	MaxFiles     = 10_000
	MaxFileBytes = 16 << 20
)

// Directory is where a snippet's local files are. No name or link leads out of it.
type Directory struct {
	files *fileSet
	name  string
	// digest takes in all that the snippet reads, so that a change to any of it shows.
	digest io.Writer
}

// fileSet is a rack's files, and the disk from which it takes those that it lacks.
type fileSet struct {
	byPath *map[string]File
	// base is empty if the disk must not be read.
	base    string
	bytes   int
	digests map[Snippet]hash.Hash
}

// OpenDirectory returns a directory on the disk.
func OpenDirectory(dir string) Directory {
	return Directory{&fileSet{byPath: new(map[string]File), base: dir}, ".", io.Discard}
}

// Open returns a snippet's text and directory. While [Rules.Read] runs its
// checks, whatever is read through them is added to the rack's Files. At any
// other time they read nothing but those.
func (r *Rack) Open(s Snippet) ([]byte, Directory, error) {
	files := cmp.Or(r.gathering, &fileSet{byPath: &r.Files})
	dir := Directory{files, ".", sha256.New()}
	if files.digests != nil {
		files.digests[s] = dir.digest.(hash.Hash)
	}
	if s.Inline() {
		dir.note(File{Text: string(s)})
		return []byte(s), dir, nil
	}
	name := path.Clean(strings.TrimSpace(string(s)))
	// The operator named this file, so it may be a link to anywhere.
	text, err := files.content(name, func() (fs.File, error) { return openRegular(os.Stat, os.Open, files.onDisk(name)) })
	dir.name = path.Dir(name)
	dir.note(File{Base64: text})
	return text, dir, err
}

func (d Directory) note(read any) { _ = json.NewEncoder(d.digest).Encode(read) }

// Read returns a file's content.
func (d Directory) Read(name string) ([]byte, error) {
	content, err := d.read(name)
	d.note(content)
	return content, err
}

func (d Directory) read(name string) ([]byte, error) {
	if !filepath.IsLocal(name) {
		return nil, fmt.Errorf("%s is outside the snippet's directory", name)
	}
	return d.files.content(path.Join(d.name, name), func() (fs.File, error) {
		root, err := os.OpenRoot(d.files.onDisk(d.name))
		if err != nil {
			return nil, err
		}
		defer root.Close()
		return openRegular(root.Stat, root.Open, name)
	})
}

// Tree returns every file and symbolic link below a directory, by its path from there.
func (d Directory) Tree(name string) (map[string]File, error) {
	if !filepath.IsLocal(name) {
		return nil, fmt.Errorf("%s is outside the snippet's directory", name)
	}
	// An entry that ends in a slash says that the tree is there, and is whole.
	marker := path.Join(d.name, name) + "/"
	if _, whole := (*d.files.byPath)[marker]; !whole && d.files.base != "" {
		if err := d.gatherTree(name); err != nil {
			return nil, err
		}
		if err := d.files.put(marker, File{}); err != nil {
			return nil, err
		}
	}
	tree := map[string]File{}
	for key, file := range *d.files.byPath {
		if below, ok := strings.CutPrefix(key, strings.TrimPrefix(marker, "./")); ok && filepath.IsLocal(below) && !strings.HasSuffix(key, "/") {
			tree[below] = file
		}
	}
	if _, whole := (*d.files.byPath)[marker]; !whole && len(tree) == 0 {
		return nil, notSent(marker)
	}
	// What another snippet has read through a link is no part of the tree.
	maps.DeleteFunc(tree, func(name string, _ File) bool {
		for name = path.Dir(name); name != "." && tree[name].Link == ""; {
			name = path.Dir(name)
		}
		return name != "."
	})
	d.note(tree)
	return tree, nil
}

func (d Directory) gatherTree(name string) error {
	root, err := os.OpenRoot(d.files.onDisk(d.name))
	if err != nil {
		return err
	}
	defer root.Close()
	if info, err := root.Stat(name); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a directory", name)
	}
	return fs.WalkDir(root.FS(), path.Clean(name), func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
			return plainly(name, err)
		case entry.Type() == fs.ModeSymlink:
			key := path.Join(d.name, name)
			file := (*d.files.byPath)[key]
			if file.Link, err = root.Readlink(name); err != nil {
				return err
			}
			return d.files.put(key, file)
		}
		_, err = d.read(name)
		return err
	})
}

func (s *fileSet) onDisk(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return filepath.Join(s.base, name)
}

func (s *fileSet) content(name string, open func() (fs.File, error)) ([]byte, error) {
	file, carried := (*s.byPath)[name]
	// A tree's link has no content until some snippet reads through it.
	switch unfollowed := file.Link != "" && len(file.Content()) == 0; {
	case carried && (s.base == "" || !unfollowed):
		return file.Content(), nil
	case s.base == "":
		return nil, notSent(name)
	}
	opened, err := open()
	if err != nil {
		return nil, plainly(name, err)
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(opened, int64(MaxFileBytes-s.bytes+1)))
	if err != nil {
		return nil, err
	}
	if s.bytes+len(content) > MaxFileBytes {
		return nil, fmt.Errorf("%s takes the included files past %d MiB; give it a source URL instead", name, MaxFileBytes>>20)
	}
	file.Executable = info.Mode()&0o111 != 0
	s.bytes += len(content)
	return content, s.put(name, file.WithContent(content))
}

func (s *fileSet) put(name string, file File) error {
	if *s.byPath == nil {
		*s.byPath = map[string]File{}
	}
	if len(*s.byPath) >= MaxFiles {
		return fmt.Errorf("more than %d files are included", MaxFiles)
	}
	(*s.byPath)[name] = file
	return nil
}

// openRegular looks first, since opening a pipe would wait for ever.
func openRegular(stat func(string) (fs.FileInfo, error), open func(string) (*os.File, error), name string) (fs.File, error) {
	if info, err := stat(name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	return open(name)
}

func notSent(name string) error {
	return fmt.Errorf("%s is not under files, and the daemon reads no paths; use `pilotlight apply`, which sends it along", name)
}

// plainly names the file as the snippet does, and drops the system call.
func plainly(name string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "path escapes"): // The os package does not export this error.
		return fmt.Errorf("%s is a link that leads outside the snippet's directory", name)
	}
	return fmt.Errorf("%s: %w", name, err)
}
