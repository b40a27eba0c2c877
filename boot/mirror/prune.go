package mirror

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/distribution/reference"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/inventory"
)

// grace covers a boot that is under way, and a bundle imported ahead of its rack file.
const grace = 24 * time.Hour

// ErrBusy is returned by [Mirror.Prune] while anything is being stored.
var ErrBusy = errors.New("assets are being fetched or imported; try again when that has ended")

// Verify reads every stored file. A damaged one is removed, so that it is fetched again instead of served.
func (m *Mirror) Verify(ctx context.Context) (report inventory.AssetReport, err error) {
	m.pruning.RLock()
	defer m.pruning.RUnlock()
	files, err := os.ReadDir(string(m.store.Dir))
	for _, file := range files {
		if ctx.Err() != nil {
			return report, ctx.Err()
		}
		b, readErr := m.store.Rehash(file.Name())
		if errors.Is(readErr, fs.ErrNotExist) {
			continue // It is not named by a hash, and so is never served, or it has just been removed.
		} else if readErr != nil && !errors.Is(readErr, syscall.EIO) {
			return report, readErr // That says nothing about the file.
		}
		report.Files++
		report.Bytes += b.Size
		if readErr != nil || b.SHA256 != file.Name() {
			report.Names = append(report.Names, m.store.NamesOf(file.Name())...)
			err = errors.Join(err, os.Remove(m.store.Path(file.Name())))
		}
	}
	report.Names = append(report.Names, m.dropBrokenImages()...)
	if len(report.Names) > 0 {
		err = errors.Join(err, m.remakeOwn())
	}
	return report, err
}

// remakeOwn stores again what is made here, and so has no upstream to come from.
func (m *Mirror) remakeOwn() error {
	_, err := m.addAgents()
	if err == nil {
		_, err = m.OwnImage()
	}
	if err == nil {
		err = m.unpackStoredLoaders()
	}
	return err
}

// Prune removes what neither the rack nor the cluster uses, unless it was stored or served lately.
// inCluster lists the images that the cluster names, and is nil if there is no cluster.
func (m *Mirror) Prune(rack *inventory.Rack, inCluster []string, dryRun bool) (report inventory.AssetReport, err error) {
	if !m.pruning.TryLock() {
		return report, ErrBusy
	}
	defer m.pruning.Unlock()
	m.readCharts(rack)
	keptNames, keptBlobs := m.inUse(rack, inCluster)

	for name := range m.store.Names() {
		if !keptNames[name] && !strings.HasPrefix(name, "manifest/") {
			report.Names = append(report.Names, name)
		}
	}
	slices.Sort(report.Names)
	if !dryRun {
		// Names go first: a file without one is harmless.
		if err := m.store.Update(func(i blobs.Index) {
			maps.DeleteFunc(i.Names, func(name string, _ blobs.Blob) bool { return !keptNames[name] })
			// What this run removes is forgotten by the next.
			maps.DeleteFunc(i.Public, func(sum string, _ bool) bool { return !m.store.Exists(sum) })
		}); err != nil {
			return report, err
		}
	}
	for _, dir := range []string{string(m.store.Dir), m.store.PartialDir()} {
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			info, statErr := file.Info()
			if _, kept := keptBlobs[file.Name()]; kept || statErr != nil || m.recent(file.Name(), info) {
				continue
			}
			report.Files++
			report.Bytes += info.Size()
			if !dryRun {
				err = errors.Join(err, os.Remove(filepath.Join(dir, file.Name())))
			}
		}
	}
	return report, err
}

func (m *Mirror) recent(sum string, info os.FileInfo) bool {
	stored, _ := m.served.Load(sum)
	served, _ := stored.(time.Time)
	return time.Since(info.ModTime()) < grace || time.Since(served) < grace
}

func (m *Mirror) inUse(rack *inventory.Rack, inCluster []string) (names map[string]bool, used map[string]blobs.Blob) {
	names, used = map[string]bool{}, map[string]blobs.Blob{}
	for _, n := range slices.Concat(m.needs(rack), m.unpackNeeds(rack), m.optionalNeeds(rack)) {
		for _, key := range slices.Concat(n.keys, n.extras) {
			names[key], names[importedKey(key)] = true, true
		}
	}
	for _, b := range m.allAgents() {
		used[b.SHA256] = b
	}
	for _, image := range inCluster {
		ref, err := reference.ParseDockerRef(image)
		if err != nil {
			continue
		}
		for _, key := range append(keysOf(ref.String()), cachedKey(ref.String())) {
			names[key] = true
		}
		if pinned, byDigest := ref.(reference.Digested); byDigest {
			b, _ := m.store.Rehash(pinned.Digest().Encoded())
			m.store.Collect(used, b)
		}
	}

	for name, b := range m.store.Names() {
		// A Package that has been turned off still runs on its chart, and charts are small.
		isChart := strings.Contains(name, chartsPrefix)
		info, err := os.Stat(m.store.Path(b.SHA256))
		keepAlways := strings.HasPrefix(name, "current/") || strings.HasPrefix(name, ipxeKey)
		if names[name] || keepAlways || isChart && inCluster != nil || err == nil && m.recent(b.SHA256, info) {
			names[name] = true
			m.store.Collect(used, b)
		}
	}
	return names, used
}
