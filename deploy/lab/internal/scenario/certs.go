package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// lifetime leaves room in its last third for control planes that take two minutes each.
const lifetime = 12 * time.Minute

// certs proves that certificates are renewed in time, and that there is a way back when they were not.
var certs = Scenario{
	Name: "certs",
	Plan: fiveNodes,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		planes := r.Machines[:3]
		up := Step{"five Nodes get Ready, with certificates that last twelve minutes", func() error {
			return bringUp(ctx, r, r.Machines,
				rack.AddSections(fmt.Sprintf("upkeep: {certificateLifetime: %s}", lifetime)),
				rack.AddToKubernetes(fmt.Sprintf("controllerManagerArgs: {cluster-signing-duration: %s}", lifetime)))
		}}
		return append([]Step{up}, new(workload).throughout(ctx, r, []Step{
			{"each API server and etcd gets a new certificate before the old expires, one machine at a time", func() error {
				return watchRenewal(ctx, lifetime, nil, planes, apiPort, etcdPort)
			}},
			{"the list and the metric agree with the wire, and the list has the kubelets and agents", func() error {
				return certificatesAreListed(ctx, r)
			}},
			{"the daemon is stopped and the control planes are off, until all of it has expired", func() error {
				if err := r.StopDaemon(); err != nil {
					return err
				}
				for _, m := range planes {
					m.PowerOff()
				}
				return sleep(ctx, lifetime+10*time.Second)
			}},
			{"powered on, their kubelets refuse to start for expiry, and there is no API", func() error {
				r.PowerOn(ctx, planes...)
				const complaint = "sudo journalctl --boot --unit=kubelet | grep --only-matching --max-count=1 'is expired'"
				if err := each(planes, func(m rack.Machine) error { return awaitOutput(ctx, r, m, 3*time.Minute, "is expired", complaint) }); err != nil {
					return err
				}
				if _, err := clusterID(ctx, r, shortTimeout); err == nil {
					return errors.New("the API answers")
				}
				return nil
			}},
			{"with the daemon started, every Node returns Ready, and none was installed again", func() error {
				return inOrder(
					func() error { return r.StartDaemon(ctx) },
					func() error { return nodesReturn(ctx, r, r.Machines...) },
					func() error { return installedOnce(ctx, r) },
					func() error { return certificatesAreListed(ctx, r) },
				)
			}},
		})...)
	},
}

// A listedCertificate is a line of `pilotlight certs`.
type listedCertificate struct {
	Name, Machine string
	NotAfter      time.Time
}

func certificatesAreListed(ctx context.Context, r *rack.Rack) error {
	return rack.Eventually(ctx, 3*time.Minute, func(ctx context.Context) error {
		list, listErr := ask[struct{ Items []listedCertificate }](ctx, r, "certs")
		metrics, err := r.Metrics(ctx)
		if err := errors.Join(listErr, err); err != nil {
			return err
		}
		return each(r.Machines, func(m rack.Machine) error {
			expiry := func(name string) time.Time {
				i := slices.IndexFunc(list.Items, func(c listedCertificate) bool { return c.Machine == m.Name && c.Name == name })
				if i < 0 {
					return time.Time{}
				}
				return list.Items[i].NotAfter
			}
			for _, name := range []string{"kubelet client", "agent"} {
				if expiry(name).Before(time.Now()) {
					return fmt.Errorf("the list has no valid %q: %+v", name, list.Items)
				}
			}
			if !m.Has(controlPlane) {
				return nil
			}
			wire, err := served(ctx, m, apiPort)
			if err != nil {
				return err
			}
			listed, measured := expiry("apiserver"), expiryMetric(metrics, "apiserver", m)
			if !listed.Equal(wire.NotAfter) || !measured.Equal(wire.NotAfter) {
				return fmt.Errorf("its API server's expires at %s, but the list says %s and the metric %s", wire.NotAfter, listed, measured)
			}
			return nil
		})
	})
}

// expiryMetric returns the start of 1970 if there is no such series.
func expiryMetric(metrics, name string, m rack.Machine) time.Time {
	seconds, _ := metricValue(metrics, fmt.Sprintf("pilotlight_certificate_expiry_timestamp_seconds{machine=%q,name=%q}", m.Name, name))
	return time.Unix(int64(seconds), 0)
}

func metricValue(metrics, series string) (value float64, found bool) {
	_, rest, _ := strings.Cut(metrics, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil
}
