package accept

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

// In the starter rack file, the kubernetes section is commented out.
var (
	suggestedOS         = regexp.MustCompile(`(?m)^os: \{channel: (\w+), version: "?([\w.]+)`)
	suggestedKubernetes = regexp.MustCompile(`(?m)^(?:# )?kubernetes:.*\n#? +version: "?([\d.]+)`)
)

// askInit runs in a sandbox, since `pilotlight init` refuses some hosts' networks.
func (r *run) askInit(ctx context.Context) error {
	starter, err := command.Output(command.New(ctx, r.Pilotlight, "init", "--interface", sandbox.Bridge, "--file", "-"))
	if err != nil {
		return err
	}
	suggested, err := versionsIn(starter)
	r.Versions = r.Versions.or(suggested)
	return err
}

func versionsIn(starter string) (Versions, error) {
	flatcar, kubernetes := suggestedOS.FindStringSubmatch(starter), suggestedKubernetes.FindStringSubmatch(starter)
	if flatcar == nil || kubernetes == nil {
		return Versions{}, errors.New("the rack file that `pilotlight init` writes names no version of Flatcar, or none of Kubernetes")
	}
	return Versions{Channel: flatcar[1], Flatcar: flatcar[2], Kubernetes: kubernetes[1]}, nil
}

// or fills in what v leaves open.
func (v Versions) or(defaults Versions) Versions {
	if v.Channel != "" {
		defaults.Flatcar = "current" // A release belongs to one channel.
	}
	return Versions{cmp.Or(v.Channel, defaults.Channel), cmp.Or(v.Flatcar, defaults.Flatcar), cmp.Or(v.Kubernetes, defaults.Kubernetes)}
}

func (v Versions) String() string {
	return "Flatcar " + strings.TrimSpace(v.Channel+" "+v.Flatcar) + " and Kubernetes " + v.Kubernetes
}
