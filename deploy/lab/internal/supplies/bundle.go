package supplies

import (
	"context"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/tools"
)

// ForBundle is Gather for VMs that boot from a bundle, and so need nothing of the stand-in.
func ForBundle(ctx context.Context) (Supplies, error) {
	if err := checkHost(Needs{VMs: true}); err != nil {
		return Supplies{}, err
	}
	if err := installPackages(ctx, vmPackages); err != nil {
		return Supplies{}, err
	}
	kubectl, err := tools.Path(ctx, "kubectl")
	return Supplies{Kubectl: kubectl}, err
}
