package scenario

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
)

// lts proves the release that still has containerd 1.7, and what an agent keeps right on a running machine.
var lts = Scenario{
	Name:      "lts",
	Plan:      rack.Plan{{Name: "solo", Roles: []string{controlPlane, worker}}},
	OSVersion: standin.LTSVersion,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		solo := r.Machines[0]
		var guests []rack.Key
		var guestLines string
		return []Step{
			{"a machine with three more SSH keys gets Ready", func() error {
				for _, line := range []string{"%s", "%s a comment of five words", "no-agent-forwarding %s guest@example"} {
					key, err := rack.NewKey()
					if err != nil {
						return err
					}
					guests, guestLines = append(guests, key), guestLines+fmt.Sprintf("%q, ", fmt.Sprintf(line, key.Public()))
				}
				const list = "authorizedKeys: ["
				if err := bringUp(ctx, r, r.Machines, rack.SetEndpoint(solo.Address.String()), rack.Edit{Old: list, New: list + guestLines}); err != nil {
					return err
				}
				return platformReady(ctx, r)
			}},
			{"those keys log in, and sshd refuses them once an apply has removed them", func() error {
				for _, key := range guests {
					if _, err := solo.SSH(ctx, "core", key, "true"); err != nil {
						return err
					}
				}
				if err := editAndApply(ctx, r, rack.Edit{Old: guestLines}); err != nil {
					return err
				}
				return rack.Eventually(ctx, time.Minute, func(ctx context.Context) (err error) {
					for _, key := range guests {
						err = errors.Join(err, failsWith("unable to authenticate")(solo.SSH(ctx, "core", key, "echo logged in")))
					}
					return err
				})
			}},
			{"it holds every image that it may have to run", func() error { return nodesHoldImages(ctx, r, r.Machines, r.FirstKubernetes()) }},
			{"an image that cannot be pulled ahead shows in its status, until it can", func() error { return pullFailureShows(ctx, r, solo) }},
			{"where etcdutl does not work, taking a snapshot says that it could not be restored", func() error { return brokenEtcdutlShows(ctx, r, solo) }},
		}
	},
}

func pullFailureShows(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	image, err := r.SSH(ctx, m, "sudo ctr --namespace=k8s.io images list --quiet | grep kube-scheduler:")
	if err != nil {
		return err
	}
	await := func(judge func(string, error) error) error {
		return rack.Eventually(ctx, 2*time.Minute, func(ctx context.Context) error { return judge(pullFailures(ctx, r, m)) })
	}
	return inOrder(
		func() error {
			return succeeds(r.SSH(ctx, m, fmt.Sprintf("sudo mv %s{,.aside} && sudo ctr --namespace=k8s.io images remove %s && sudo systemctl restart pilotlight-agent", hostsDir, image)))
		},
		func() error { return await(contains(image + ": ")) },
		func() error { return contains("cannot pull " + image)(r.Pilotlight(ctx, "explain", m.Name)) },
		func() error { return succeeds(r.SSH(ctx, m, fmt.Sprintf("sudo mv %s{.aside,}", hostsDir))) },
		func() error { return await(prints("")) },
	)
}

// brokenEtcdutlShows mounts another program over etcdutl, which the agent then cannot replace.
func brokenEtcdutlShows(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	const etcdutl, complaint = "/opt/pilotlight/etcdutl", "could not be restored"
	await := func(complains bool) error {
		return rack.Eventually(ctx, 2*time.Minute, func(ctx context.Context) error {
			_, takeErr := takeSnapshot(ctx, r)
			status, err := r.Pilotlight(ctx, "status")
			if complains {
				return errors.Join(failsWith(complaint)("", takeErr), contains(complaint)(status, err))
			} else if strings.Contains(status, complaint) {
				return errors.New(status)
			}
			return errors.Join(takeErr, err)
		})
	}
	return inOrder(
		func() error { return await(false) },
		func() error {
			return succeeds(r.SSH(ctx, m, "sudo mount --bind /usr/bin/false "+etcdutl+" && sudo systemctl restart pilotlight-agent"))
		},
		func() error { return await(true) },
		func() error { return succeeds(r.SSH(ctx, m, "sudo umount "+etcdutl)) },
		func() error { return await(false) },
	)
}
