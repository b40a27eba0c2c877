package install

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/pilotlight/pilotlight/boot/sysext"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// RunningVersion returns the release of the /usr that was booted, or nothing if that cannot be told.
func RunningVersion() string {
	text, _ := os.ReadFile("/usr/lib/os-release")
	return sysext.ParseRelease(text).VersionID
}

// Update has Flatcar's update engine verify a payload and write it to the idle partition, which gets one try at the next boot.
// The engine unpacks sysextPayloads beside the running release's images, which it keeps for a rollback.
func Update(ctx context.Context, run protocol.Runner, version, payload string, sysextPayloads ...string) error {
	// flatcar-update refuses to run while an earlier attempt is staged. If this fails, it says why.
	_, _ = run(ctx, "update_engine_client", "-reset_status")
	// Its own ports, 9090 and 9091, are also Prometheus's and Calico's.
	ports, err := freePorts(2)
	if err != nil {
		return err
	}
	args := []string{
		"--to-version", version, "--to-payload", payload, "--disable-afterwards", "--listen-port-1", ports[0], "--listen-port-2", ports[1],
	}
	for _, file := range sysextPayloads {
		args = append(args, "--extension", file)
	}
	_, err = run(ctx, "flatcar-update", args...)
	return err
}

func freePorts(count int) (ports []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", ":0")
		if err != nil {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
