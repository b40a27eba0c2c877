package bringup

import (
	"context"
	"crypto/rand"
	"embed"
	"fmt"
	"net/netip"
	"strings"
	"text/template"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/tools"
)

//go:embed bare
var bareFiles embed.FS

var bareScripts = template.Must(template.ParseFS(bareFiles, "bare/*"))

// A bareNode is what the scripts are told.
type bareNode struct {
	rack.Machine
	Number                int
	First, ControlPlane   bool
	Planes                []rack.Machine
	Endpoint              netip.AddrPort
	Version, Etcd         string
	Registry              string
	Token, CertificateKey string
}

// bareKubeadm installs the machines as a user of Matchbox would, and does the rest by SSH.
func bareKubeadm(ctx context.Context, r *rack.Rack) (t Timing, err error) {
	if err := serveNetboot(ctx, r); err != nil {
		return t, err
	}
	start, cpuBefore := time.Now(), busyTime()
	released, err := installTogether(ctx, r, func() {
		for _, m := range r.Machines {
			m.DiskFirst = true
		}
	})
	if err != nil {
		return t, err
	}
	t.DiskBoot = released.Sub(start)

	nodes := bareNodes(r)
	steps, stepCtx := errgroup.WithContext(ctx)
	// Control planes wait for the one before, and workers for the first.
	done := make([]chan struct{}, len(nodes))
	for i := range done {
		done[i] = make(chan struct{})
	}
	for i, n := range nodes {
		steps.Go(func() error {
			if err := n.prepare(stepCtx, r); err != nil {
				return err
			}
			if !n.First {
				before := done[0]
				if n.ControlPlane {
					before = done[i-1]
				}
				select {
				case <-before:
				case <-stepCtx.Done():
					return context.Cause(stepCtx)
				}
			}
			if err := n.run(stepCtx, r, "kubeadm"); err != nil {
				return err
			}
			if n.First {
				t.Initialised = time.Since(start)
			}
			close(done[i])
			return nil
		})
	}
	if err := steps.Wait(); err != nil {
		return t, err
	}
	t.Joined = time.Since(start)

	const kubectl = "sudo kubectl --kubeconfig=/etc/kubernetes/admin.conf "
	if _, err := r.SSH(ctx, r.Machines[0], kubectl+"wait nodes --all --for=condition=Ready --timeout=10m"); err != nil {
		return t, err
	}
	t.Ready, t.CPU = time.Since(start), busyTime()-cpuBefore
	return t, allReady(len(nodes))(r.SSH(ctx, r.Machines[0], kubectl+"get nodes '"+readiness+"'"))
}

func bareNodes(r *rack.Rack) (nodes []bareNode) {
	secret := strings.ToLower(rand.Text())
	for i, m := range r.Machines {
		nodes = append(nodes, bareNode{
			Machine: m, Number: i, First: i == 0, ControlPlane: i < controlPlanes,
			Planes:         r.Machines[:controlPlanes],
			Endpoint:       netip.AddrPortFrom(rack.Endpoint.Addr(), apiPort),
			Version:        tools.KubernetesVersion,
			Registry:       r.Upstreams.OpenRegistry,
			Etcd:           images.Etcd(tools.KubernetesVersion),
			Token:          secret[:6] + "." + secret[6:22],
			CertificateKey: fmt.Sprintf("%064x", secret),
		})
	}
	return nodes
}

// prepare logs in as soon as it can, so that the lab adds no wait of its own.
func (n bareNode) prepare(ctx context.Context, r *rack.Rack) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		_, err := r.SSH(attempt, n.Machine, "true")
		cancel()
		if err == nil || ctx.Err() != nil {
			return n.run(ctx, r, "prepare")
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (n bareNode) run(ctx context.Context, r *rack.Rack, name string) error {
	script, err := render(name, n)
	if err != nil {
		return err
	}
	_, err = r.SSH(ctx, n.Machine, "sudo bash -euo pipefail <<'SCRIPT'\n"+script+"SCRIPT")
	return err
}
