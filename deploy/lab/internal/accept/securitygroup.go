package accept

import (
	"context"
	"fmt"
	"strings"
)

const securityGroup = `apiVersion: sdn.cozystack.io/v1alpha1
kind: SecurityGroup
metadata: {namespace: accept, name: web}
spec:
  attachments: [{apiGroup: apps, kind: Deployment, name: web}]
  ingress:
    - fromApp: [{apiGroup: apps, kind: Deployment, name: client}]
      toPorts: [{ports: [{port: 8080, protocol: TCP}]}]
`

func (w workloads) attachGroup(ctx context.Context) error {
	if err := w.apply(ctx, securityGroup); err != nil {
		return err
	}
	if err := w.await(ctx, "1", "get", "securitygroup/web", "--output=jsonpath={.status.members}"); err != nil {
		return fmt.Errorf("its number of members: %w", err)
	}
	return w.await(ctx, web, "get", "pods", "--selector=securitygroup.sdn.cozystack.io/web",
		"--output=jsonpath={.items[*].metadata.labels.app}")
}

// groupIsEnforced counts silence as a refusal only if the client gets through
// meanwhile, and the stranger does once the group is gone.
func (w workloads) groupIsEnforced(ctx context.Context) error {
	if err := w.awaitCondition(ctx, "securitygroup/web", "Enforced"); err != nil {
		return err
	}
	url, err := w.webURL(ctx)
	if err != nil {
		return err
	}
	err = eventually(ctx, func(ctx context.Context) error {
		page, err := w.fetch(ctx, stranger, url)
		if err != nil {
			return err
		}
		if !strings.HasSuffix(page, noAnswer) {
			return fmt.Errorf("the pod %s is not in the group's rules, and got %q", stranger, page)
		}
		return w.getsGreeting(ctx, client, url)
	})
	if err != nil {
		return err
	}
	if _, err := w.kubectl(ctx, "delete", "securitygroup/web"); err != nil {
		return err
	}
	if err := w.awaitGreeting(ctx, stranger, url); err != nil {
		return fmt.Errorf("with the group deleted: %w", err)
	}
	return nil
}
