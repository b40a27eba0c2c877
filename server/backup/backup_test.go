package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/internal/backupfile"
)

const newest = "snapshots/etcd-20260102T000000Z.db"

var (
	quiet    = slog.New(slog.DiscardHandler)
	restored = []string{"admin.token", "assets/index.json", "inventory.db", "keys/appliance.pem", "keys/database.key",
		"keys/more/of.them", newest}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error that says %q", err, text)
	}
}

func put(t *testing.T, dir, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got = append(got, name)
		}
		return nil
	})
	if !slices.Equal(got, want) {
		t.Errorf("got the files %q, want %q", got, want)
	}
}

func newSource(t *testing.T) Source {
	dir := t.TempDir()
	db, err := store.Open(filepath.Join(dir, backupfile.DatabaseFile), quiet)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	rack, err := rackfile.Read("../../deploy/examples/rack.yaml")
	must(t, err)
	_, applyErr := db.Apply(rack)
	_, keyErr := db.Key("appliance.pem", func() ([]byte, error) { return []byte(rand.Text()), nil })
	must(t, errors.Join(applyErr, keyErr))
	for _, name := range []string{
		"admin.token", "ca.crt", "keys/more/of.them", "keys/.half", newest,
		"snapshots/etcd-20260101T000000Z.db", "snapshots/.etcd-20260103T000000Z.db", "snapshots/notes.txt",
	} {
		put(t, dir, name, name)
	}
	return Source{DataDir: dir, Store: db, Version: "v1", Assets: func(string) ([]byte, []string, bool) { return []byte("{}"), nil, false }}
}

func archiveOf(t *testing.T, from Source) []byte {
	a, err := Take(from)
	must(t, err)
	defer a.Close()
	// As when a newer snapshot replaces it meanwhile.
	must(t, os.RemoveAll(filepath.Join(from.DataDir, backupfile.SnapshotsDir)))
	var out bytes.Buffer
	must(t, a.Write(&out))
	return out.Bytes()
}

type member struct {
	tar.Header
	content []byte
}

// rewritten has change edit an archive's manifest, and its other members.
func rewritten(t *testing.T, archive []byte, change func(*backupfile.Manifest, *[]member)) []byte {
	r, err := backupfile.NewReader(bytes.NewReader(archive))
	must(t, err)
	var members []member
	for _, f := range r.Files {
		var content bytes.Buffer
		must(t, r.CopyNext(&content, f))
		members = append(members, member{tar.Header{Name: f.Name}, content.Bytes()})
	}
	change(&r.Manifest, &members)
	text, _ := json.Marshal(r.Manifest)
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	w := tar.NewWriter(zipped)
	for _, m := range slices.Insert(members, 0, member{tar.Header{Name: backupfile.ManifestFile}, text}) {
		m.Size = int64(len(m.content))
		must(t, w.WriteHeader(&m.Header))
		_, err := w.Write(m.content)
		must(t, err)
	}
	must(t, errors.Join(w.Close(), zipped.Close()))
	return out.Bytes()
}

func TestARestoreBringsBackWhatMattersAndNoMore(t *testing.T) {
	from, dir := newSource(t), filepath.Join(t.TempDir(), "new")
	must(t, from.Store.UpdateCluster(func(c *lifecycle.Cluster) error {
		c.ControllerImage = "lost"
		return nil
	}))
	about, err := Restore(bytes.NewReader(archiveOf(t, from)), dir)
	must(t, err)
	if about.Rack != "demo" || about.Version != "v1" || about.Snapshot != newest || len(about.Warnings) != 1 ||
		!strings.Contains(about.Warnings[0], "controllers' image") {
		t.Errorf("got %+v", about)
	}
	wantFiles(t, dir, restored...)
	wantFiles(t, from.DataDir, "admin.token", "ca.crt", "inventory.db", "inventory.db-leases", "keys/.half",
		"keys/appliance.pem", "keys/database.key", "keys/more/of.them")
	for _, name := range append([]string{".", backupfile.KeysDir}, restored...) {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is %v: %v", name, info, err)
		}
	}
}

func TestABadArchiveLeavesNothingBehind(t *testing.T) {
	good := archiveOf(t, newSource(t))
	edit := func(change func(*backupfile.Manifest, *[]member)) []byte { return rewritten(t, good, change) }
	named := func(name string) []byte {
		return edit(func(m *backupfile.Manifest, all *[]member) { m.Files[2].Name, (*all)[2].Name = name, name })
	}
	without := func(i int) []byte {
		return edit(func(m *backupfile.Manifest, all *[]member) {
			m.Files, *all = slices.Delete(m.Files, i, i+1), slices.Delete(*all, i, i+1)
		})
	}
	database := func(content []byte) []byte {
		return edit(func(m *backupfile.Manifest, all *[]member) {
			(*all)[0].content = content
			m.Files[0], _ = backupfile.Describe(backupfile.DatabaseFile, bytes.NewReader(content))
		})
	}
	for _, bad := range []struct {
		archive []byte
		want    string
	}{
		{nil, "not a backup"},
		{[]byte("apiVersion: pilotlight/v1"), "not a backup"},
		{good[:len(good)/2], "cut short"},
		{good[:len(good)-1], "cut short"},
		{append(slices.Clone(good), "and some more bytes"...), "damaged"},
		{edit(func(m *backupfile.Manifest, _ *[]member) { m.Format = 2 }), "format 2 and this release reads format 1"},
		{edit(func(m *backupfile.Manifest, _ *[]member) { m.Files[0].Size = backupfile.MaxFileBytes + 1 }),
			"the limit for it is 16384 MiB"},
		{edit(func(_ *backupfile.Manifest, all *[]member) { (*all)[1].content[0]++ }), "keys/appliance.pem has the SHA-256"},
		{edit(func(_ *backupfile.Manifest, all *[]member) { *all = (*all)[:3] }), "cut short"},
		{edit(func(_ *backupfile.Manifest, all *[]member) { *all = append(*all, (*all)[1]) }), "does not list"},
		{edit(func(_ *backupfile.Manifest, all *[]member) {
			(*all)[2] = member{Header: tar.Header{Name: (*all)[2].Name, Typeflag: tar.TypeSymlink, Linkname: "elsewhere"}}
		}), "should have the plain file"},
		{named("keys/../../outside"), "not a path that a backup may hold"},
		{named("/outside"), "not a path that a backup may hold"},
		{named("operator.url"), "not a path that a backup may hold"},
		{named("keys/appliance.pem"), "twice"},
		{without(0), "holds no inventory.db"},
		{without(1), "keys/appliance.pem is missing"},
		{database(nil), "holds no rack"},
		{database(bytes.Repeat([]byte("x"), 1<<16)), "invalid database"},
	} {
		parent := t.TempDir()
		_, err := Restore(bytes.NewReader(bad.archive), filepath.Join(parent, "data"))
		wantError(t, err, bad.want)
		wantFiles(t, parent)
	}
}

func TestARestoreReplacesNothing(t *testing.T) {
	archive := archiveOf(t, newSource(t))
	for _, name := range []string{"inventory.db", "keys/cluster.json", "admin.token"} {
		dir := t.TempDir()
		put(t, dir, name, "theirs")
		_, err := Restore(bytes.NewReader(archive), dir)
		wantError(t, err, "a restore replaces nothing")
		wantFiles(t, dir, name)
	}

	dir := t.TempDir()
	put(t, dir, backupfile.IndexFile, "theirs")
	release, err := Settle(dir)
	must(t, err)
	_, err = Restore(bytes.NewReader(archive), dir)
	wantError(t, err, "locked by another pilotlight")
	release()
	about, err := Restore(bytes.NewReader(archive), dir)
	must(t, err)
	if index, _ := os.ReadFile(filepath.Join(dir, backupfile.IndexFile)); string(index) != "theirs" || len(about.Warnings) != 1 {
		t.Errorf("the index is %q, and the warnings are %q", index, about.Warnings)
	}
}

func TestARestoreThatIsKilledIsUndoneOrFinished(t *testing.T) {
	archive, another := archiveOf(t, newSource(t)), archiveOf(t, newSource(t))
	// killed stops after so many steps: staging, committing, and then each file.
	killed := func(steps int) string {
		dir := t.TempDir()
		r, err := backupfile.NewReader(bytes.NewReader(archive))
		must(t, err)
		if must(t, stage(r, dir)); steps > 1 {
			must(t, commit(dir))
			for _, f := range r.Files[:steps-2] {
				must(t, publish(filepath.Join(dir, committedDir), dir, f.Name))
			}
		}
		return dir
	}
	for steps := 1; steps <= len(restored)+2; steps++ {
		dir := killed(steps)
		_, err := Restore(bytes.NewReader(archive), dir)
		must(t, err)
		wantFiles(t, dir, restored...)

		dir = killed(steps)
		release, err := Settle(dir)
		must(t, err)
		if release(); steps == 1 {
			wantFiles(t, dir)
		} else {
			wantFiles(t, dir, restored...)
		}
	}

	_, err := Restore(bytes.NewReader(another), killed(3))
	wantError(t, err, "a restore replaces nothing")
	dir := killed(2)
	put(t, dir, "keys/appliance.pem", "theirs")
	_, err = Settle(dir)
	wantError(t, err, "keys/appliance.pem has appeared meanwhile")
}

func TestARelayTellsAFullDiskFromABrokenStream(t *testing.T) {
	archive := archiveOf(t, newSource(t))
	var out bytes.Buffer
	if about, err := backupfile.Relay(&out, bytes.NewReader(archive)); err != nil || about.Rack != "demo" ||
		!bytes.Equal(out.Bytes(), archive) {
		t.Errorf("relayed %d of %d bytes of %+v: %v", out.Len(), len(archive), about, err)
	}
	_, err := backupfile.Relay(io.Discard, bytes.NewReader(archive[:len(archive)-9]))
	wantError(t, err, "bad answer from the daemon: the backup is cut short")
	reading, full := io.Pipe()
	noSpace := errors.New("no space left")
	reading.CloseWithError(noSpace)
	if _, err := backupfile.Relay(full, bytes.NewReader(archive)); err == nil || err.Error() != noSpace.Error() {
		t.Errorf("got %v", err)
	}
}
