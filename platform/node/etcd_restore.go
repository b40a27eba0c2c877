package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const (
	stackedDataDir = "/var/lib/etcd"
	etcdutl        = "/opt/pilotlight/etcdutl"
	// revisionBump is the one in etcd's recovery guide. With revisions that only
	// grow, and the old ones compacted, every watcher drops what it has cached.
	revisionBump = "1000000000"
)

// Within the data directory, which may be a mount point, so that each move is a rename.
const (
	liveData   = "member"
	stagingDir = "restored"
	stagedData = stagingDir + "/" + liveData
	// replacedData is a layout for the time. No restore deletes what an earlier one has put aside.
	replacedData = "member.before-20060102T150405Z"
)

func (h Host) dataPath(name string) string {
	if h.InEtcd() {
		return h.Path(path.Join(inventory.EtcdDataDir, name))
	}
	return h.Path(path.Join(stackedDataDir, name))
}

// PrepareRestore sees to it that the machine has an etcdutl which runs, of the image's minor version.
// The program is kept, so that a restore needs neither containerd nor the image.
func (h Host) PrepareRestore(ctx context.Context, image string) error {
	check := func() error {
		output, err := h.Run(ctx, h.Path(etcdutl), "version")
		if err != nil {
			return err
		}
		var version string
		_, _ = fmt.Sscanf(string(output), "etcdutl version: %s", &version)
		if tag := image[strings.LastIndex(image, ":")+1:]; !inventory.SameMinor(version, tag) {
			return fmt.Errorf("%s holds etcdutl %q", image, version)
		}
		return nil
	}
	if check() == nil {
		return nil
	}
	if err := h.Extract(ctx, image, "usr/local/bin/etcdutl", etcdutl); err != nil {
		return err
	}
	return check()
}

// StageRestore turns a snapshot into this member's data, beside that which is in use.
func (h Host) StageRestore(ctx context.Context, step protocol.RestoreStep, snapshot io.Reader) error {
	file := h.dataPath("snapshot.db")
	defer os.Remove(file)
	removeErr := os.RemoveAll(h.dataPath(stagingDir))
	if err := errors.Join(removeErr, fileutil.Create(file, os.O_TRUNC, 0o600, 0o700, fileutil.CopyFrom(snapshot))); err != nil {
		return err
	}
	if err := h.PrepareRestore(ctx, step.Image); err != nil {
		return err
	}
	_, err := h.Run(ctx, h.Path(etcdutl), "snapshot", "restore", file, "--data-dir", h.dataPath(stagingDir),
		"--name", step.Name, "--initial-advertise-peer-urls", protocol.EtcdPeerURL(step.Address),
		"--initial-cluster", protocol.EtcdInitialCluster(step.Members), "--initial-cluster-token", step.Token,
		"--bump-revision", revisionBump, "--mark-compacted")
	return err
}

// swapEtcdData puts what was staged in place, and keeps what was there. etcd must be stopped.
func (h Host) swapEtcdData() error {
	exists := func(name string) bool {
		_, err := os.Stat(h.dataPath(name))
		return err == nil
	}
	if !exists(stagedData) {
		return nil // This is a repeat.
	}
	if exists(liveData) {
		if err := os.Rename(h.dataPath(liveData), h.dataPath(time.Now().UTC().Format(replacedData))); err != nil {
			return err
		}
	}
	if err := os.Rename(h.dataPath(stagedData), h.dataPath(liveData)); err != nil {
		return err
	}
	return os.RemoveAll(h.dataPath(stagingDir))
}
