package scenario

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

const (
	groupsPackage = "cozystack.securitygroup-controller"
	webApp        = "{apiGroup: apps, kind: Deployment, name: web}"
	shopApp       = "{apiGroup: helm.sh, kind: Release, name: shop}"
)

// Each pod is listed as its application and its groups.
const membershipsTemplate = `--output=go-template={{range .items}}{{.metadata.labels.app}}:{{range $key, $_ := .metadata.labels}}` +
	`{{if eq (printf "%.31s" $key) "securitygroup.sdn.cozystack.io/"}}{{slice $key 31}},{{end}}{{end}} {{end}}`

func securityGroupSteps(ctx context.Context, r *rack.Rack) []Step {
	members := func(namespace, want string) error {
		return awaitKubectl(ctx, r, prints(want), "get", "pods", "--namespace", namespace, membershipsTemplate)
	}
	attach := func(group string, applications ...string) error {
		return r.Apply(ctx, fmt.Sprintf("{apiVersion: sdn.cozystack.io/v1alpha1, kind: SecurityGroup, metadata: {namespace: a, name: %s}, spec: {attachments: [%s], ingress: [{}]}}",
			group, strings.Join(applications, ", ")))
	}
	replicas := func(n int) error {
		_, err := r.Kubectl(ctx, "patch", packages, groupsPackage, "--type=merge",
			fmt.Sprintf(`--patch={"spec": {"components": {"securitygroup-controller": {"values": {"replicas": %d}}}}}`, n))
		return err
	}
	tryPod := func(namespace string) (string, error) {
		return r.Kubectl(ctx, "run", "trial", "--image", images.Busybox, "--namespace", namespace, "--dry-run=server", "--output=name")
	}
	return []Step{
		{"a group is attached to a Deployment, and not to its namesake in another namespace", func() error {
			for _, namespace := range []string{"a", "b"} {
				if err := r.Apply(ctx, "apiVersion: v1\nkind: Namespace\nmetadata: {name: "+namespace+"}\n---\n"+forgingDeployment(namespace, "web", "")); err != nil {
					return err
				}
			}
			return errors.Join(members("a", "web:"), attach("front", webApp, shopApp), members("a", "web:front,"), members("b", "web:"))
		}},
		{"its status has one member and one unresolved attachment, and says that nothing enforces it", func() error {
			return awaitKubectl(ctx, r, prints("1 shop False CiliumNotInstalled"), "get", "securitygroup/front", "--namespace=a",
				"--output=jsonpath={.status.members} {..unresolvedAttachments[*].name} {..conditions[0].status} {..conditions[0].reason}")
		}},
		{"a Helm release's pod is in two groups, and in none that its author wrote", func() error {
			return errors.Join(attach("all", webApp, shopApp), r.Apply(ctx, forgingDeployment("a", "db", "meta.helm.sh/release-name: shop")),
				members("a", "db:all,front, web:all,front,"))
		}},
		{"a detached application leaves that group alone", func() error { return errors.Join(attach("front", webApp), members("a", "db:all, web:all,front,")) }},
		{"with the controller down, pods are refused only where there are groups", func() error {
			if err := errors.Join(replicas(0), members("cozy-securitygroup-controller", "")); err != nil {
				return err
			}
			return errors.Join(failsWith("guarded.sdn.cozystack.io")(tryPod("a")), prints("pod/trial")(tryPod("b")))
		}},
		{"a group that is deleted meanwhile stays, until the controller has stripped its labels", func() error {
			if _, err := r.Kubectl(ctx, "delete", "securitygroup/all", "--namespace=a", "--wait=false"); err != nil {
				return err
			}
			groups := []string{"get", "securitygroups", "--namespace=a", "--output=jsonpath={.items[*].metadata.name}"}
			return errors.Join(prints("all front")(r.Kubectl(ctx, groups...)), replicas(2), awaitKubectl(ctx, r, prints("front"), groups...),
				prints("db: web:front,")(r.Kubectl(ctx, "get", "pods", "--namespace=a", membershipsTemplate)))
		}},
	}
}

// forgingDeployment has pods that claim to be in a group.
func forgingDeployment(namespace, name, annotations string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %s, name: %s, annotations: {%s}}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s, securitygroup.sdn.cozystack.io/forged: ""}}
    spec: {containers: [{name: app, image: %[4]s, command: [sleep, 1d]}]}
`, namespace, name, annotations, images.Busybox)
}
