package securitygroup

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

const (
	web      = "{apiGroup: apps, kind: Deployment, name: web}"
	shop     = "{apiGroup: helm.sh, kind: Release, name: shop}"
	anyRule  = "ingress: [{fromSG: [peers]}]"
	enforced = `{.status.members} {.status.unresolvedAttachments[*].name} {.status.conditions[0].reason}`
)

func attach(applications ...string) string {
	return "attachments: [" + strings.Join(applications, ", ") + "], " + anyRule
}

// The parts follow each other, since each leaves the cluster as the next needs it.
func TestController(t *testing.T) {
	f := install(t)
	for _, namespace := range []string{"a", "b"} {
		f.namespace(namespace)
		f.workload(namespace, "web", "")
		f.apply(pod(namespace, "web", "apps/v1 ReplicaSet web-1", "")) // from before the controller
	}
	f.workload("a", "db", "annotations: {meta.helm.sh/release-name: shop}")
	f.apply(pod("a", "forger", "", `securitygroup.sdn.cozystack.io/front: ""`))
	stop := f.run()

	f.testMembership()
	f.installCilium()
	f.testPolicies()
	f.testOthersPolicies()
	f.testGuards()
	f.testValidation()

	stop()
	f.awaitRefusal(`failed calling webhook "guarded.`, func() error { return f.try(pod("a", "new", "", ""), client.DryRunAll) })
	must(t, f.try(pod("b", "new", "", ""), client.DryRunAll))
	f.remove(groupsResource, "all")
	f.remove(groupsResource, "front")
	f.awaitMembers("a", "db:all forger: web:all,front")
	f.run()
	f.awaitField(groupsResource, "a", "all", "", "gone")
	f.awaitField(groupsResource, "a", "front", "", "gone")
	if got := f.memberships("a"); got != "db: forger: web:" {
		t.Errorf("the groups have gone before their labels: %s", got)
	}
	f.awaitField(policiesResource, "a", "all", "", "gone")
	f.awaitField(namespacesResource, "", "a", "{.metadata.labels}", `{"kubernetes.io/metadata.name":"a"}`)
}

func (f fixture) testMembership() {
	f.apply(group("a", "front", attach(web, shop)))
	f.awaitMembers("a", "forger: web:front")
	f.awaitField(groupsResource, "a", "front", enforced, "1 shop CiliumNotInstalled")

	// No wait: a new pod has its labels from the start, and only the right ones.
	f.apply(pod("a", "db", "apps/v1 ReplicaSet db-1", `securitygroup.sdn.cozystack.io/other: "", apps.cozystack.io/application.name: web`))
	if got := f.memberships("a"); got != "db:front forger: web:front" {
		f.Errorf("got %s", got)
	}
	f.apply(group("a", "all", attach(web, shop)))
	f.awaitMembers("a", "db:all,front forger: web:all,front")
	f.apply(group("a", "front", attach(web)))
	f.awaitMembers("a", "db:all forger: web:all,front")
	f.awaitMembers("b", "web:")

	f.apply(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {namespace: b, name: picky}, spec: {selector: {matchLabels: {` + nameLabel + `: x}},
  template: {metadata: {labels: {` + nameLabel + `: x}}, spec: {containers: [{name: app, image: app}]}}}}`)
	f.awaitRefusal("take those out of its selector", func() error {
		return f.try(pod("b", "picky", "apps/v1 ReplicaSet picky", nameLabel+": x"), client.DryRunAll)
	})

	const named = "labels: {apps.cozystack.io/application.group: apps.cozystack.io, apps.cozystack.io/application.kind: Postgres, " +
		"apps.cozystack.io/application.name: main}"
	f.workload("b", "named", named)
	for owner, want := range map[string]string{
		"apps/v1 ReplicaSet named-1":                     "apps.cozystack.io Postgres main",
		"example.com/v1 Cluster big":                     "example.com Cluster big",
		"apps/v1 ReplicaSet absent":                      "apps ReplicaSet absent",
		"example.com/v1 Long " + strings.Repeat("x", 64): "example.com Long ",
		"": "core Pod trial",
	} {
		var object unstructured.Unstructured
		must(f, yaml.Unmarshal([]byte(pod("b", "trial", owner, "")), &object))
		created, err := f.dynamic.Resource(podsResource).Namespace("b").Create(f.Context(), &object,
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		must(f, err)
		if got := fmt.Sprint(applicationOf(created.GetLabels())); got != "{"+want+"}" {
			f.Errorf("a pod of %q belongs to %s", owner, got)
		}
	}
}

func (f fixture) testPolicies() {
	const summary = `{.metadata.labels} {.metadata.annotations} {.metadata.finalizers} {.spec}`
	const want = `{"sdn.cozystack.io/securitygroup":"true"} {"sdn.cozystack.io/attachments":"[{\"apiGroup\":\"apps\",\"kind\":\"Deployment\",\"name\":\"web\"}]"} ` +
		`["sdn.cozystack.io/securitygroup-membership"] {"endpointSelector":{"matchLabels":{"securitygroup.sdn.cozystack.io/front":""}},` +
		`"ingress":[{"fromEndpoints":[{"matchLabels":{"securitygroup.sdn.cozystack.io/peers":""}}]}]}`
	f.awaitField(groupsResource, "a", "front", enforced, "1  AwaitingCilium")
	for status, reason := range map[string]string{"False": "PolicyRefused", "True": "PolicyAccepted"} {
		must(f, f.merge(f.api, policiesResource, "front", `{"status": {"conditions": [{"type": "Valid", "status": "`+status+`"}]}}`, "status"))
		f.awaitField(groupsResource, "a", "front", enforced, "1  "+reason)
	}
	must(f, f.merge(f.api, policiesResource, "front", `{"metadata": {"labels": null}}`))
	f.awaitField(policiesResource, "a", "front", summary, want)
	must(f, f.merge(f.api, policiesResource, "front", `{"spec": {"egress": [{"toEntities": ["all"]}]}}`))
	f.awaitField(policiesResource, "a", "front", summary, want)
	f.remove(policiesResource, "front")
	f.awaitField(policiesResource, "a", "front", "{.metadata.deletionTimestamp}"+summary, want)

	for i, test := range translations(f) {
		f.apply(group("a", "db", strings.TrimSuffix(string(test.Group[1:]), "}")))
		f.awaitField(groupsResource, "a", "db", "{.status.observedGeneration} {.status.conditions[0].reason}", fmt.Sprint(i+1, " AwaitingCilium"))
	}
	f.apply(group("a", "db", ""))
	f.awaitField(groupsResource, "a", "db", enforced, "0  NoRules")
	f.awaitField(policiesResource, "a", "db", "", "gone")
	f.remove(groupsResource, "db")
}

func (f fixture) merge(who *rest.Config, resource schema.GroupVersionResource, name, patch string, subresources ...string) error {
	_, err := dynamic.NewForConfigOrDie(who).Resource(resource).Namespace("a").Patch(f.Context(), name, types.MergePatchType, []byte(patch),
		metav1.PatchOptions{}, subresources...)
	return err
}

func (f fixture) testOthersPolicies() {
	const spec = `{"endpointSelector":{},"ingress":[{"fromEntities":["cluster"]}]}`
	put := func(name, marker, attachments string) {
		f.apply(fmt.Sprintf(`{apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy, spec: %s, metadata: {namespace: a, name: %s,
  labels: {sdn.cozystack.io/securitygroup: "%s"}, annotations: {sdn.cozystack.io/attachments: '%s'}}}`, spec, name, marker, attachments))
	}
	const attachments = `[{"apiGroup": "helm.sh", "kind": "Release", "name": "shop"}]`
	put("unmarked", "no", attachments)
	put("theirs", "true", attachments)
	f.awaitMembers("a", "db:all,theirs forger: web:all,front")
	f.awaitField(policiesResource, "a", "theirs", "{.metadata.finalizers[0]} {.spec}", finalizer+" "+spec)

	f.apply(group("a", "theirs", "attachments: ["+web+"]"))
	f.awaitField(groupsResource, "a", "theirs", enforced, "0  PolicyConflict")
	f.remove(groupsResource, "theirs")
	f.awaitField(groupsResource, "a", "theirs", "", "gone")
	for _, marker := range []string{"no", "true"} {
		put("theirs", marker, attachments)
		f.awaitField(policiesResource, "a", "theirs", "{.metadata.finalizers[*]} {.spec}", map[string]string{"true": finalizer}[marker]+" "+spec)
	}

	put("theirs", "true", "not JSON")
	f.apply(group("a", "unmarked", attach(web)))
	f.awaitField(groupsResource, "a", "unmarked", enforced, "1  PolicyConflict")
	f.awaitMembers("a", "db:all,theirs forger: web:all,front,unmarked")
	f.remove(groupsResource, "unmarked")
	f.remove(policiesResource, "theirs")
	f.awaitField(policiesResource, "a", "theirs", "", "gone")
	f.awaitField(groupsResource, "a", "unmarked", "", "gone")
	f.awaitMembers("a", "db:all forger: web:all,front")
	f.awaitField(policiesResource, "a", "unmarked", "{.metadata.generation}{.metadata.finalizers} {.spec}", "1 "+spec)
}

func (f fixture) testGuards() {
	controller := apitest.AsServiceAccount(f.api, ownNamespace, "securitygroup-controller")
	label := func(pair string) string { return `{"metadata": {"labels": {` + pair + `}}}` }
	for _, test := range []struct {
		who          *rest.Config
		patch, want  string
		subresources []string
	}{
		{f.api, label(`"securitygroup.sdn.cozystack.io/more": ""`), "only the SecurityGroup controller", nil},
		{f.api, label(`"securitygroup.sdn.cozystack.io/front": null`), "only the SecurityGroup controller", []string{"status"}},
		{f.api, label(`"apps.cozystack.io/application.name": "db"`), "only the SecurityGroup controller", nil},
		{controller, label(`"team": "x"`), "nothing but its own labels", nil},
		{controller, `{"spec": {"activeDeadlineSeconds": 1}}`, "nothing but its own labels", nil},
	} {
		f.awaitRefusal(test.want, func() error { return f.merge(test.who, podsResource, "web", test.patch, test.subresources...) })
	}
	must(f, f.merge(f.api, podsResource, "web", label(`"team": "x"`)))
	f.awaitRefusal("nothing but its own labels", func() error {
		namespaces := metadata.NewForConfigOrDie(controller).Resource(namespacesResource)
		return patchLabels(f.Context(), namespaces, "a", map[string]*string{"pod-security.kubernetes.io/enforce": new("privileged")})
	})
}

func (f fixture) testValidation() {
	manual, err := os.ReadFile("../../../docs/cluster-networking.md")
	must(f, err)
	_, section, _ := strings.Cut(string(manual), "\n## SecurityGroups\n")
	must(f, f.try(strings.TrimPrefix(strings.Split(section, "```")[1], "yaml"), client.DryRunAll))
	for spec, want := range map[string]string{
		"attachments: [{kind: Deployment}]":                   "name: Required",
		"attachments: [{kind: A, name: World}]":               "Cilium's entities",
		"attachments: [{kind: A, name: a/b}]":                 "should match",
		"ingress: [{fromSG: [host]}]":                         "Cilium's entities",
		"ingress: [{fromCIDR: [192.0.2.0/33]}]":               "a network or an address",
		"egress: [{toFQDNs: [{}]}]":                           "at least 1",
		"egress: [{toFQDNs: [{matchName: '*.example.com'}]}]": "should match",
		"egress: [{toPorts: [{ports: [{port: 65536}]}]}]":     "65535",
		"egress: [{toPorts: [{ports: [{port: '010'}]}]}]":     "should match",
		"egress: [{toPorts: [{ports: [{protocol: icmp}]}]}]":  "should match",
	} {
		if err := f.try(group("a", "bad", spec), client.DryRunAll); err == nil || !strings.Contains(err.Error(), want) {
			f.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
	f.awaitRefusal("63", func() error { return f.try(group("a", strings.Repeat("x", 64), "")) })
}

// BenchmarkConverge times a group's attaching to 1,000 pods that it first has to stamp.
// The peer is a client that patches each once, as many at a time as the controller does.
func BenchmarkConverge(b *testing.B) {
	const count = 1000
	f := install(b)
	f.installCilium()
	api := rest.CopyConfig(f.api)
	api.QPS = -1
	each := func(do func(name string) error) time.Duration {
		start := time.Now()
		var calls errgroup.Group
		calls.SetLimit(parallelPatches)
		for i := range count {
			calls.Go(func() error { return do(fmt.Sprint("web-", i)) })
		}
		must(b, calls.Wait())
		return time.Since(start)
	}
	for round := 0; b.Loop(); round++ {
		namespace := fmt.Sprint("round-", round)
		f.namespace(namespace)
		f.workload(namespace, "web", "")
		pods := dynamic.NewForConfigOrDie(api).Resource(podsResource).Namespace(namespace)
		each(func(name string) error {
			var object unstructured.Unstructured
			must(b, yaml.Unmarshal([]byte(pod(namespace, name, "apps/v1 ReplicaSet web-1", "")), &object))
			_, err := pods.Create(b.Context(), &object, metav1.CreateOptions{})
			return err
		})
		partial := metadata.NewForConfigOrDie(api).Resource(podsResource).Namespace(namespace)
		peer := each(func(name string) error {
			return patchLabels(b.Context(), partial, name, map[string]*string{"peer": new("")})
		})

		stop, start := f.run(), time.Now()
		f.apply(group(namespace, "front", attach(web)))
		f.awaitField(groupsResource, namespace, "front", "{.status.members}", fmt.Sprint(count))
		took := time.Since(start)
		if got := strings.Count(f.memberships(namespace), ":front"); got != count {
			b.Fatalf("%d pods are labelled", got)
		}
		stop()
		b.ReportMetric(took.Seconds(), "s/converge")
		b.ReportMetric(took.Seconds()/peer.Seconds(), "x-bare-patches")
	}
}
