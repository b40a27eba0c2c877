package install

import (
	"context"
	"regexp"
	"strconv"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const (
	maxCertificateBytes = 16 << 10
	// readLimit ends the search of a file system whose damage leads in circles.
	readLimit = 20 * time.Second
)

var regularInode = regexp.MustCompile(`\AInode: \d+ +Type: regular .*\n.*\nUser: .* Size: (\d+)\n`)

// systemOn recognises a booted install of ours on a ROOT partition. The installer
// leaves the certificate, and Ignition adds the agent's settings at the first boot.
func systemOn(ctx context.Context, run protocol.Runner, partition string) inventory.System {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	size := fileSize(ctx, run, partition, inventory.AgentCertificatePath)
	if size == 0 || size > maxCertificateBytes || fileSize(ctx, run, partition, inventory.AgentConfigPath) == 0 {
		return inventory.System{}
	}
	chain, err := cert.ParseCertsPEM(debugfs(ctx, run, partition, "cat "+inventory.AgentCertificatePath))
	if err != nil || chain[0].Subject.CommonName == "" {
		return inventory.System{}
	}
	key, _ := protocol.KeyID(chain[0].PublicKey) // A key of an unknown kind matches no agent's.
	return inventory.System{Machine: chain[0].Subject.CommonName, Key: key}
}

// debugfs asks about an ext4 file system that is not mounted, and returns nothing if the request fails.
// That program opens it read-only, leaves its journal alone and keeps its symbolic links inside it.
// Even a mount with ro,noload writes, to clear away orphaned inodes.
func debugfs(ctx context.Context, run protocol.Runner, partition, request string) []byte {
	// -c skips the bitmaps, which are large, and after a power cut may fail their checksums.
	output, _ := run(ctx, "debugfs", "-c", "-R", request, partition)
	return output
}

// fileSize returns 0 for anything but a regular file.
func fileSize(ctx context.Context, run protocol.Runner, partition, path string) uint64 {
	match := regularInode.FindSubmatch(debugfs(ctx, run, partition, "stat "+path))
	if match == nil {
		return 0
	}
	size, _ := strconv.ParseUint(string(match[1]), 10, 64) // Too large a number becomes the largest.
	return size
}
