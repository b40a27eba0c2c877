package standin

import (
	"context"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/tools"
)

// ContainerdOf returns how the version of a release's containerd begins.
func ContainerdOf(version string) string {
	if version == LTSVersion {
		return "1.7."
	}
	return "2."
}

// containerdFor returns, by name, the programs that replace Debian's containerd 1.7 in a release.
func containerdFor(ctx context.Context, version string) (map[string]string, error) {
	if version == LTSVersion {
		return nil, nil
	}
	return tools.Paths(ctx, "containerd", "containerd-shim-runc-v2", "ctr")
}
