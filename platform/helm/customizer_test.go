package helm

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

const (
	packagesPath = "/apis/cozystack.io/v1alpha1/"
	// annotated is what the Kustomization adds to each Package and PackageSource.
	annotated = `annotations: {cozystack.io/install-as: cozy-system/cozystack-customizer}`
)

// customized is a cluster with the customizer, whose part the tests play. The lab has Flux play it.
type customized struct {
	pushTarget
	customizer *rest.Config
}

func TestCustomizer(t *testing.T) {
	c := newPushTarget(t)
	for _, crd := range []string{
		apitest.CRD("source.toolkit.fluxcd.io", "GitRepository", "gitrepositories"),
		apitest.CRD("kustomize.toolkit.fluxcd.io", "Kustomization", "kustomizations"),
		apitest.CRD("v1.edp.epam.com", "KeycloakRealm", "keycloakrealms"),
		`{apiVersion: v1, kind: Namespace, metadata: {name: cozy-customizer}}`,
	} {
		c.must(apitest.Apply(t.Context(), c.api, "test", crd))
	}
	o := pushOptions()
	o.Values = values(onlyBridge, withCustomizer)
	c.push(o, true)
	c.runOperator()
	c.awaitPackages("customizer: every component is healthy\nnetworking: component bridge.*")

	for name, test := range map[string]func(customized){
		"grants":           customized.testGrants,
		"refusals":         customized.testRefusals,
		"values":           customized.testValues,
		"the manual":       customized.testManual,
		"its own Packages": customized.testOwnPackages,
	} {
		t.Run(name, func(t *testing.T) {
			test(customized{pushTarget{t, c.api, c.client}, apitest.AsServiceAccount(c.api, "cozy-system", "cozystack-customizer")})
		})
	}
}

func (c customized) testGrants() {
	const (
		read = "get list watch"
		edit = read + " create update patch"
		own  = edit + " delete"
		all  = own + " deletecollection escalate bind impersonate"
	)
	// Each is RESOURCE[/SUBRESOURCE][.GROUP] [NAMESPACE], and every verb that is not listed must be denied.
	grants := map[string]string{
		"packages.cozystack.io":                     edit,
		"packages/status.cozystack.io":              "",
		"packagesources.cozystack.io":               own,
		"helmreleases.helm.toolkit.fluxcd.io other": read,

		"keycloakrealmimports.k8s.keycloak.org other": own,
		"keycloakusers.k8s.keycloak.org other":        own,
		"keycloaks.k8s.keycloak.org other":            "",
		"keycloaks.v1.edp.epam.com other":             "",
		"clusterkeycloaks.v1.edp.epam.com":            "",
		"clusterkeycloakrealms.v1.edp.epam.com":       own,

		"secrets cozy-customizer":                             all,
		"helmreleases.helm.toolkit.fluxcd.io cozy-customizer": all,

		"customresourcedefinitions.apiextensions.k8s.io":                 "",
		"validatingadmissionpolicies.admissionregistration.k8s.io":       "",
		"validatingadmissionpolicybindings.admissionregistration.k8s.io": "",
		"clusterroles.rbac.authorization.k8s.io":                         "",
		"clusterrolebindings.rbac.authorization.k8s.io":                  "",
		"gitrepositories.source.toolkit.fluxcd.io cozy-system":           "",
		"kustomizations.kustomize.toolkit.fluxcd.io cozy-system":         "",

		"namespaces": "",
		"nodes":      "",
	}
	for _, kind := range strings.Fields("realms clients clientscopes authflows organizations realmusers realmgroups realmroles realmrolebatches realmcomponents realmidentityproviders") {
		grants["keycloak"+kind+".v1.edp.epam.com other"] = own
	}
	for _, resource := range strings.Fields("deployments.apps pods pods/exec secrets configmaps serviceaccounts rolebindings.rbac.authorization.k8s.io") {
		grants[resource+" cozy-system"], grants[resource+" kube-system"] = "", ""
	}
	for target, want := range grants {
		if got := c.allowed("cozy-system:cozystack-customizer", target, all); got != want {
			c.Errorf("%s: it may %q, want %q", target, got, want)
		}
	}
	// Flux acts as this for the admin's own HelmReleases.
	for target, want := range map[string]string{"secrets cozy-customizer": all, "secrets kube-system": "", "packages.cozystack.io": "", "clusterroles.rbac.authorization.k8s.io": ""} {
		if got := c.allowed("cozy-customizer:cozystack-reconciler", target, all); got != want {
			c.Errorf("%s: the default ServiceAccount may %q, want %q", target, got, want)
		}
	}
}

// allowed asks the authorizer about each verb.
func (c customized) allowed(account, target, verbs string) string {
	var asked authorizationv1.ResourceAttributes
	asked.Resource, asked.Namespace, _ = strings.Cut(target, " ")
	asked.Resource, asked.Group, _ = strings.Cut(asked.Resource, ".")
	asked.Resource, asked.Subresource, _ = strings.Cut(asked.Resource, "/")
	return strings.Join(slices.DeleteFunc(strings.Fields(verbs), func(verb string) bool {
		asked.Verb = verb
		review, err := c.client.AuthorizationV1().SubjectAccessReviews().Create(c.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + account,
				Groups:             []string{"system:authenticated", "system:serviceaccounts"},
				ResourceAttributes: &asked,
			},
		}, metav1.CreateOptions{})
		c.must(err)
		return !review.Status.Allowed
	}), " ")
}

func (c customized) commit(kind, metadata, spec string, options ...client.ApplyOption) error {
	manifest := fmt.Sprintf("{apiVersion: cozystack.io/v1alpha1, kind: %s, metadata: {%s}, spec: {%s}}", kind, metadata, spec)
	return apitest.Apply(c.Context(), c.customizer, "kustomize-controller", manifest, options...)
}

// testRefusals makes dry runs, as Flux does first.
func (c customized) testRefusals() {
	ctx := c.Context()
	apply := func(kind, metadata, spec string) func(*rest.Config) error {
		return func(who *rest.Config) error {
			return customized{c.pushTarget, who}.commit(kind, metadata, spec, client.DryRunAll)
		}
	}
	patch := func(path, body string) func(*rest.Config) error {
		return func(who *rest.Config) error {
			return kubernetes.NewForConfigOrDie(who).RESTClient().Patch(types.MergePatchType).AbsPath(path).Param("dryRun",
				"All").Body([]byte(body)).Do(ctx).Error()
		}
	}
	remove := func(path string) func(*rest.Config) error {
		return func(who *rest.Config) error {
			return kubernetes.NewForConfigOrDie(who).RESTClient().Delete().AbsPath(path).Param("dryRun", "All").Do(ctx).Error()
		}
	}
	const (
		networking = packagesPath + "packages/cozystack.networking"
		variants   = "variants: [{name: default}]"
		relabel    = `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}}`
	)
	admin := customized{c.pushTarget, c.api}
	c.must(errors.Join(admin.commit("Package", "name: by-hand", ""), admin.commit("PackageSource", "name: by-hand", variants)))
	for i, test := range []struct {
		do   func(*rest.Config) error
		want string
	}{
		{apply("Package", "name: cozystack.networking", "variant: noop"), "spec.variant of cozystack.networking belongs to the platform"},
		{patch(networking, `{"spec": {"variant": null}}`), "spec.variant"},
		{patch(networking, `{"spec": null}`), "spec.variant"},
		{patch(networking, `{"metadata": {"annotations": {"helm.sh/resource-policy": null}}}`), "helm.sh/resource-policy"},
		{patch(networking, `{"metadata": {"labels": {"cozystack.io/orphaned": "true"}}}`), "marks of its owner"},
		{patch(networking, `{"metadata": {"finalizers": null}}`), "owners or the finalizers"},
		{apply("Package", "name: cozystack.networking, ownerReferences: [{apiVersion: v1, kind: Namespace, name: a, uid: a}]", ""),
			"owners or the finalizers"},
		{apply("Package", "name: cozystack.networking", "components: {bridge: {patches: [{patch: text}]}}"), "but not patches"},
		{apply("Package", "name: cozystack.customizer", "components: {customizer-policy: {enabled: false}}"), "sets its own limits"},
		{apply("Package", "name: cozystack.ingress-nginx, "+annotated, ""), "is a name of the platform's"},
		{apply("Package", "name: bare", ""), "must have the annotation"},
		{apply("PackageSource", "name: bare", variants), "must have the annotation"},
		{apply("PackageSource", "name: bare, annotations: {cozystack.io/install-as: cozy-system/package-operator}", variants),
			"must have the annotation"},
		{apply("PackageSource", "name: cozystack.metallb, "+annotated, variants), "belong to the platform"},
		{apply("PackageSource", "name: cozystack.new, "+annotated, variants), "belong to the platform"},
		{remove(packagesPath + "packagesources/cozystack.metallb"), "belong to the platform"},
		{func(who *rest.Config) error {
			const realm = "{apiVersion: v1.edp.epam.com/v1, kind: KeycloakRealm, metadata: {name: a, namespace: kube-system}}"
			return apitest.Apply(ctx, who, "test", realm, client.DryRunAll)
		}, "nothing in kube-system"},
		{apply("Package", "name: by-hand, "+annotated, ""), "an administrator made this"},
		{apply("PackageSource", "name: by-hand, "+annotated, variants), "an administrator made this"},
		{remove(packagesPath + "packagesources/by-hand"), "an administrator made this"},
		{remove("/api/v1/namespaces/cozy-customizer"), "only an administrator"},
		{patch("/api/v1/namespaces/cozy-customizer", relabel), "only an administrator"},
		{patch("/api/v1/namespaces/cozy-customizer/status", relabel), "only an administrator"},
	} {
		apitest.Eventually(c, func() error { // The server takes a moment to load a policy.
			if err := test.do(c.customizer); err == nil || !strings.Contains(err.Error(), test.want) {
				return errors.Join(fmt.Errorf("case %d: want %q", i, test.want), err)
			}
			return nil
		})
		if err := test.do(c.api); err != nil {
			c.Errorf("case %d, as an administrator: %v", i, err)
		}
	}
}

func (c customized) testManual() {
	text, err := os.ReadFile("../../docs/packages.md")
	c.must(err)
	examples := regexp.MustCompile("(?ms)^(apiVersion: cozystack.io/.*?)^(?:---|```)").FindAllSubmatch(text, -1)
	if len(examples) == 0 {
		c.Errorf("packages.md has no example")
	}
	for _, example := range examples {
		c.must(apitest.Apply(c.Context(), c.api, "test", string(example[1]), client.DryRunAll))
	}
}

func (c customized) testValues() {
	awaitPort := func(want int32) {
		c.Helper()
		apitest.Eventually(c, func() error {
			ds, err := c.client.AppsV1().DaemonSets("cozy-bridge").Get(c.Context(), "bridge", metav1.GetOptions{})
			if err == nil && ds.Spec.Template.Spec.Containers[0].ReadinessProbe.HTTPGet.Port.IntVal != want {
				return fmt.Errorf("the port is not %d", want)
			}
			return err
		})
	}
	push := func(settings string) {
		o := pushOptions()
		o.Values = values(onlyBridge, withCustomizer, "components: {bridge: {"+settings+"}}")
		c.push(o, true)
	}
	push("values: {healthPort: 9001}")
	awaitPort(9001)
	c.must(c.commit("Package", "name: cozystack.networking, "+annotated, "components: {bridge: {values: {healthPort: 9002}}}"))
	awaitPort(9002)

	// The patch shows when the operator has acted on the push.
	push(`values: {healthPort: 9003}, patches: [{target: {kind: DaemonSet}, patch: "[{op: add, path: /spec/minReadySeconds, value: 7}]"}]`)
	apitest.Eventually(c, func() error {
		ds, err := c.client.AppsV1().DaemonSets("cozy-bridge").Get(c.Context(), "bridge", metav1.GetOptions{})
		if err == nil && ds.Spec.MinReadySeconds != 7 {
			return errors.New("not patched")
		}
		return err
	})
	awaitPort(9002)

	c.must(c.commit("Package", "name: cozystack.networking, "+annotated, "components: {bridge: null}"))
	awaitPort(9003)
	c.must(c.commit("Package", "name: cozystack.networking, "+annotated, ""))
}

func (c customized) testOwnPackages() {
	chart, _ := apitest.ServeChart(c, "app", apitest.Archive(c, "app", map[string]string{
		"templates/map.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: {{ .Values.into | default .Release.Namespace }} } }`,
	}))
	c.must(c.commit("Package", "name: team.app, "+annotated, ""))
	for _, step := range []struct{ component, want string }{
		{"install: {namespace: kube-system}", `.*cozystack-customizer" cannot list resource "secrets" .*"kube-system".*`},
		{"install: {namespace: cozy-customizer}, values: {into: kube-system}",
			`.*cozystack-customizer" cannot get resource "configmaps" .*"kube-system".*`},
		{"install: {namespace: cozy-customizer, privileged: true}", "component app cannot be privileged.*"},
		{"install: {namespace: cozy-customizer}", "every component is healthy"},
	} {
		variants := fmt.Sprintf("variants: [{name: default, components: [{name: app, chart: {repository: %q, name: app, version: 1.0.0}, %s}]}]", chart.Repository, step.component)
		c.must(c.commit("PackageSource", "name: team.app, "+annotated, variants))
		c.awaitPackages("(?s:.*)\nteam.app: " + step.want)
	}
	maps, err := c.client.CoreV1().ConfigMaps("").List(c.Context(), metav1.ListOptions{FieldSelector: "metadata.name=app"})
	if err != nil || len(maps.Items) != 1 || maps.Items[0].Namespace != "cozy-customizer" {
		c.Errorf("got %v, %v", maps, err)
	}
	c.must(packages.Remove(c.Context(), c.api, "team.app"))
	c.awaitPackages("(by-hand: .*\n)?customizer: .*\nnetworking: .*")
}
