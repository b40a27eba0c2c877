package scenario

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/upstream"
)

//go:embed platform/*.yaml
var platformFiles embed.FS

const (
	patchFile    = "rack/networking.yaml"
	ownNamespace = "--namespace=cozy-customizer"
	readyMessage = `--output=jsonpath={.status.conditions[?(@.type=="Ready")].message}`
)

// customizer is an admin with a git repository.
type customizer struct {
	r   *rack.Rack
	git upstream.Repository
}

func (c *customizer) start(ctx context.Context) (err error) {
	dir := filepath.Join(filepath.Dir(c.r.File()), "git", "config")
	if c.git, err = upstream.ServeGit(ctx, netip.AddrPortFrom(sandbox.Appliance.Addr(), 9418), dir); err != nil {
		return err
	}
	return c.git.Commit(ctx, map[string]string{"rack/first.yaml": configMap("first"), "rack/stays.yaml": configMap("stays")})
}

func (c *customizer) file(name string) string {
	text, _ := platformFiles.ReadFile("platform/" + name)
	return strings.NewReplacer("$GIT", c.git.URL, "$CHARTS", c.r.Upstreams.Charts).Replace(string(text))
}

func configMap(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: cozy-customizer}}", name)
}

func networkingPatch(spec string) string {
	return fmt.Sprintf("{apiVersion: cozystack.io/v1alpha1, kind: Package, metadata: {name: cozystack.networking}, spec: {%s}}", spec)
}

const portPatch = "components: {bridge: {values: {healthPort: 9702}}}"

func (c *customizer) awaitBridge(ctx context.Context, portAndDelay string) error {
	return awaitKubectl(ctx, c.r, prints(portAndDelay), "get", "daemonset/bridge", "--namespace=cozy-bridge",
		"--output=jsonpath={..readinessProbe.httpGet.port} {.spec.minReadySeconds}")
}

func (c *customizer) packageSays(ctx context.Context, want string) error {
	return prints(want)(c.r.Kubectl(ctx, "get", packages, "cozystack.networking", "--output=jsonpath={.spec.variant} {.spec.ignoreDependencies[*]} {..healthPort}"))
}

func (c *customizer) changesAValue(ctx context.Context) error {
	if err := errors.Join(c.awaitBridge(ctx, "9701"), c.r.Apply(ctx, networkingPatch("ignoreDependencies: [by-hand]"))); err != nil {
		return err
	}
	if err := c.git.Commit(ctx, map[string]string{patchFile: networkingPatch(portPatch)}); err != nil {
		return err
	}
	return errors.Join(c.awaitBridge(ctx, "9702"), c.packageSays(ctx, "bridge by-hand 9702"), awaitPackages(ctx, c.r, customized))
}

func (c *customizer) outlivesAPush(ctx context.Context) error {
	const delay = `patches: [{target: {kind: DaemonSet}, patch: "[{op: add, path: /spec/minReadySeconds, value: 1}]"}]`
	if err := editAndApply(ctx, c.r, rack.Edit{Old: "{healthPort: 9701}", New: "{healthPort: 9703}, " + delay}); err != nil {
		return err
	}
	return errors.Join(c.awaitBridge(ctx, "9702 1"), pushes(ctx, c.r, "changed=true", "changed=true"))
}

func (c *customizer) cannotChangeTheVariant(ctx context.Context) error {
	if err := c.git.Commit(ctx, map[string]string{patchFile: networkingPatch("variant: noop, " + portPatch), "rack/second.yaml": configMap("second")}); err != nil {
		return err
	}
	return errors.Join(
		awaitKubectl(ctx, c.r, contains("spec.variant of cozystack.networking belongs to the platform"), "get", packages,
			"cozystack.customizer", readyMessage),
		c.packageSays(ctx, "bridge by-hand 9702"),
		failsWith("not found")(c.r.Kubectl(ctx, "get", "configmap/second", ownNamespace)),
	)
}

func (c *customizer) prunesNoPackage(ctx context.Context) error {
	if err := c.git.Commit(ctx, map[string]string{patchFile: "", "rack/first.yaml": ""}); err != nil {
		return err
	}
	return errors.Join(
		awaitKubectl(ctx, c.r, prints("kube-root-ca.crt second stays"), "get", "configmaps", ownNamespace,
			"--output=jsonpath={.items[*].metadata.name}"),
		awaitPackages(ctx, c.r, customized),
		c.packageSays(ctx, "bridge by-hand 9702"),
	)
}

func (c *customizer) ownsAPackage(ctx context.Context) error {
	if err := c.git.Commit(ctx, map[string]string{"rack/own.yaml": c.file("own.yaml")}); err != nil {
		return err
	}
	err := errors.Join(
		awaitPackages(ctx, c.r, customized+" team.greeting=True"),
		prints("hello")(c.r.Kubectl(ctx, "get", "configmap/greeting", ownNamespace, "--output=jsonpath={.data.text}")),
		prints("cozy-system/cozystack-customizer")(c.r.Kubectl(ctx, "get", packages, "team.greeting", "--output=jsonpath={.status.releases[*].as}")),
		c.git.Commit(ctx, map[string]string{"rack/own.yaml": ""}),
		awaitKubectl(ctx, c.r, contains("no PackageSource"), "get", packages, "team.greeting", readyMessage),
	)
	if err == nil {
		_, err = c.r.Pilotlight(ctx, "platform", "remove", "--yes", "team.greeting")
	}
	return errors.Join(err, awaitPackages(ctx, c.r, customized),
		failsWith("not found")(c.r.Kubectl(ctx, "get", "configmap/greeting", ownNamespace)))
}

// nestsFlux applies with kubectl, since the customizer would wait for the two that must fail.
func (c *customizer) nestsFlux(ctx context.Context) error {
	if err := errors.Join(c.git.Commit(ctx, map[string]string{"team/map.yaml": configMap("nested")}), c.r.Apply(ctx, c.file("nested.yaml"))); err != nil {
		return err
	}
	for name, want := range map[string]string{
		"inside":  "Applied revision",
		"outside": `"system:serviceaccount:cozy-customizer:cozystack-reconciler" cannot`,
		"across":  "cross-namespace references have been blocked",
	} {
		if err := awaitKubectl(ctx, c.r, contains(want), "get", "kustomization/"+name, ownNamespace, readyMessage); err != nil {
			return err
		}
	}
	_, err := c.r.Kubectl(ctx, "delete", "kustomizations,gitrepositories", "--all", ownNamespace)
	return err
}
