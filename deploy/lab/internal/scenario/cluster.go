package scenario

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

var threeNodes = rack.Plan{
	{Name: "cp1", Roles: []string{controlPlane}},
	{Name: "w1", Roles: []string{worker}},
	{Name: "w2", Roles: []string{worker}},
}

// cluster proves the way from DHCP to a platform, and that data is safe on it.
var cluster = Scenario{
	Name: "cluster",
	Plan: threeNodes,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		cp1, w1, w2 := r.Machines[0], r.Machines[1], r.Machines[2]
		var usedDisk string
		return []Step{
			{"w2 starts with a file system on its disk", func() (err error) {
				if err := command.Run(ctx, "mkfs.ext4", "-q", "-L", "precious", w2.Disk()); err != nil {
					return err
				}
				usedDisk, err = w2.DiskSum()
				return err
			}},
			{"the rack file gives w1 labels, an annotation and a taint", func() error { return markNode(ctx, r, w1) }},
			{"the blank machines install, and boot from their disks", func() error {
				r.PowerOn(ctx, r.Machines...)
				return r.Await(ctx, 5*time.Minute, rack.BootedFromDisk, cp1, w1)
			}},
			{"w2 waits, with every byte of its disk as it was", func() error {
				if err := r.Await(ctx, time.Minute, rack.Phase("waiting"), w2); err != nil {
					return err
				}
				return prints(usedDisk)(w2.DiskSum())
			}},
			{"w2 installs once it is told to erase", func() error {
				if _, err := r.Pilotlight(ctx, "install", w2.Name, "--erase", "--yes"); err != nil {
					return err
				}
				return r.Await(ctx, 5*time.Minute, rack.BootedFromDisk, w2)
			}},
			{"a machine sees only its own disk, and cannot set the host's clock", func() error { return confined(ctx, r, w1) }},
			{"all three are ready, each after one install", func() error {
				if err := nodesReady(ctx, r, r.Machines...); err != nil {
					return err
				}
				return installedOnce(ctx, r)
			}},
			{"the platform is deployed, and its network is Ready", func() error { return platformReady(ctx, r) }},
			{"the first push succeeded", func() error { return pushes(ctx, r, "changed=true") }},
			{"both releases are at revision 1", func() error { return firstRevisions(ctx, r) }},
			{"a pod on w2 reaches a pod on w1 through a Service name", func() error { return podsTalk(ctx, r, w2, w1) }},
			{"kubectl logs works, through a kubelet that the API server verifies", func() error { return logsArrive(ctx, r, w1) }},
			{"w1's Node has those marks, and w2's has none", func() error {
				return errors.Join(awaitMarks(ctx, r, w1, firstMarks), awaitMarks(ctx, r, w2, ""))
			}},
			{"after an apply the Node follows, and keeps a label set with kubectl", func() error { return marksFollow(ctx, r, w1) }},
			{"that apply needed no push of the platform", func() error { return pushes(ctx, r, "changed=true") }},
			{"an apply that changes the pod range is refused as a whole", func() error { return podRangeIsFixed(ctx, r, w1) }},
			{"a restarted daemon restores a label of cozy-system", func() error { return labelReturns(ctx, r) }},
			{"its push changed nothing else", func() error { return pushes(ctx, r, "changed=true", "changed=false") }},
			{"both releases are still at revision 1", func() error { return firstRevisions(ctx, r) }},
		}
	},
}

// confined checks the lab itself. It reads the capability rather than trying it.
func confined(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	const (
		listDisks  = `sudo find /dev /sys/devices \( -type b -o -path '*/block/*' -prune \) ! -name 'vda[0-9]' -print`
		hasCapTime = `echo $((0x$(awk '/^CapBnd/ { print $2 }' /proc/1/status) >> 25 & 1))` // CAP_SYS_TIME
	)
	return errors.Join(
		prints("/dev/vda\n/sys/devices/virtual/block/vda")(r.SSH(ctx, m, listDisks)),
		prints("0")(r.SSH(ctx, m, hasCapTime)),
	)
}

// labelReturns removes a label while the daemon is down, so only a start can restore it.
func labelReturns(ctx context.Context, r *rack.Rack) error {
	const label = "pod-security.kubernetes.io/enforce"
	value := func(ctx context.Context) (string, error) {
		return r.Kubectl(ctx, "get", "namespace", systemNamespace,
			fmt.Sprintf(`--output=go-template={{or (index .metadata.labels %q) ""}}`, label))
	}
	if err := prints("privileged")(value(ctx)); err != nil {
		return err
	}
	if err := r.StopDaemon(); err != nil {
		return err
	}
	if _, err := r.Kubectl(ctx, "label", "namespace", systemNamespace, label+"-"); err != nil {
		return err
	}
	if err := prints("")(value(ctx)); err != nil {
		return err
	}
	if err := r.StartDaemon(ctx); err != nil {
		return err
	}
	return rack.Eventually(ctx, 2*time.Minute, func(ctx context.Context) error { return prints("privileged")(value(ctx)) })
}

// pushes waits until the daemon has logged as many pushes of the platform as
// there are outcomes, and compares them.
func pushes(ctx context.Context, r *rack.Rack, outcomes ...string) error {
	return rack.Eventually(ctx, time.Minute, func(context.Context) error {
		log, err := r.DaemonLog()
		var got []string
		for line := range strings.Lines(log) {
			if strings.Contains(line, "the platform push failed") {
				return rack.Hopeless(errors.New(line))
			}
			if strings.Contains(line, "the platform is pushed") {
				got = append(got, pushOutcome.FindString(line))
			}
		}
		return prints(strings.Join(outcomes, ", "))(strings.Join(got, ", "), err)
	})
}

var pushOutcome = regexp.MustCompile(`changed=\w+`)
