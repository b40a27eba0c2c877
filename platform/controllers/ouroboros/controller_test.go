package ouroboros

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

const stockCorefile = ".:53 {\n    errors\n    reload\n}\n"

type fixture struct {
	*testing.T
	api      *rest.Config
	settings Settings
	log      *slog.Logger
}

func (f fixture) apply(manifest string) {
	f.Helper()
	apitest.Eventually(f, func() error { return apitest.Apply(f.Context(), f.api, "test", manifest) })
}

// install applies the chart, and takes the settings from its pod.
func install(t *testing.T, api *rest.Config, controller map[string]any) fixture {
	f := fixture{T: t, api: api, log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	chart, err := charts.FromDir(charts.Builtin, "system/ouroboros")
	must(t, err)
	values := charts.Cluster{Image: "image"}.Values()
	controller["clusterDomain"] = "cluster.local"
	values["controller"], values["proxy"] = controller, map[string]any{"target": map[string]any{"namespace": "a", "serviceName": "b"}}
	_, err = release.Apply(t.Context(), api, release.Spec{ID: release.ID{Namespace: "default", Name: "ouroboros"}, Chart: chart, Values: values})
	must(t, err)
	deployment, err := kubernetes.NewForConfigOrDie(api).AppsV1().Deployments("default").Get(t.Context(), controllerName, metav1.GetOptions{})
	must(t, err)
	must(t, json.Unmarshal([]byte(apitest.Getenv(deployment.Spec.Template.Spec, "")("PILOTLIGHT_SETTINGS")), &f.settings))
	return f
}

// run starts the controller with the chart's rights.
func (f fixture) run() (probes string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(f, err)
	ctx, cancel := context.WithCancel(f.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := RunController(ctx, apitest.AsServiceAccount(f.api, "default", controllerName), f.settings, listener, f.log); err != nil {
			f.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	f.Cleanup(stop)
	return "http://" + listener.Addr().String(), stop
}

func awaitPage(t testing.TB, url, want string) {
	t.Helper()
	apitest.Eventually(t, func() error {
		response, err := http.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if got := fmt.Sprintf("%d %s", response.StatusCode, body); !strings.Contains(got, want) {
			return fmt.Errorf("%s lacks %q: %.300s", url, want, got)
		}
		return err
	})
}

func (f fixture) putConfigMap(name, data string) {
	f.apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: %s, labels: {mine: kept}}, data: {other: kept, %s}}", name, data))
}

func (f fixture) awaitConfigMap(name, key, want string) {
	f.Helper()
	apitest.Eventually(f, func() error {
		got, err := kubernetes.NewForConfigOrDie(f.api).CoreV1().ConfigMaps("kube-system").Get(f.Context(), name, metav1.GetOptions{})
		if err == nil && (got.Data[key] != want || got.Data["other"] != "kept" || got.Labels["mine"] != "kept") {
			return fmt.Errorf("got %v %v, want\n%s", got.Labels, got.Data, want)
		}
		return err
	})
}

func (f fixture) awaitHosts(names ...string) {
	f.Helper()
	block := "    " + beginMarker + "\n"
	for _, name := range names {
		block += "    rewrite name " + name + " ouroboros-proxy.default.svc.cluster.local.\n"
	}
	f.awaitConfigMap("coredns", "Corefile", strings.TrimSuffix(stockCorefile, "}\n")+block+"    "+endMarker+"\n}\n")
}

// cleanup plays a CoreDNS that takes a few queries to drop its rules.
func (f fixture) cleanup(wantAsked string) {
	stale := 3
	must(f, Cleanup(f.Context(), apitest.AsServiceAccount(f.api, "default", "ouroboros-cleanup"), f.settings, func(_ context.Context, name string) ([]string, error) {
		if name == wantAsked {
			stale--
		}
		if stale < 0 {
			return []string{"192.0.2.1"}, nil
		}
		return []string{"10.96.0.99"}, nil
	}, f.log))
	controller, err := kubernetes.NewForConfigOrDie(f.api).AppsV1().Deployments("default").Get(f.Context(), controllerName,
		metav1.GetOptions{})
	if must(f, err); stale > -cleanAnswers || *controller.Spec.Replicas != 0 {
		f.Errorf("it ended after %d clean answers, with %d replicas of the controller", -stale, *controller.Spec.Replicas)
	}
}

func TestController(t *testing.T) {
	api := apitest.Start(t)
	f := install(t, api, map[string]any{"ingressClass": "ours", "gatewayClass": "ours", "gatewayApi": map[string]any{"enabled": true}})
	for class, hosts := range map[string]string{
		"ours":   "rules: [{host: plain.example.com}, {}], tls: [{hosts: [tls.example.com]}]",
		"theirs": "rules: [{host: theirs.example.com}]",
	} {
		f.apply(fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: default, name: %s}, spec: {ingressClassName: %[1]s, %s}}", class, hosts))
	}
	probes, stop := f.run()
	awaitPage(t, probes+"/readyz", `503 Corefile of ConfigMap kube-system/coredns: configmaps "coredns" not found`)
	for range 2 { // The second time is someone's overwrite.
		f.putConfigMap("coredns", fmt.Sprintf("Corefile: %q", stockCorefile))
		f.awaitHosts("plain.example.com", "tls.example.com")
	}
	awaitPage(t, probes+"/readyz", "200 ")
	awaitPage(t, probes+"/metrics", "ouroboros_gateway_api_missing 1")
	awaitPage(t, probes+"/metrics", "ouroboros_writes_total 2\n")

	for kind, plural := range map[string]string{"Gateway": "gateways", "HTTPRoute": "httproutes"} {
		f.apply(strings.Replace(apitest.CRD(gatewayAPI.Group, kind, plural), "metadata: {", `metadata: {annotations: {api-approved.kubernetes.io: unapproved}, `, 1))
	}
	for _, class := range []string{"ours", "theirs"} {
		const object = "{apiVersion: gateway.networking.k8s.io/v1, metadata: {namespace: default, name: %[1]s}, "
		f.apply(fmt.Sprintf(object+"kind: Gateway, spec: {gatewayClassName: %[1]s, listeners: [{hostname: %[1]s.gateway.com}, {}]}}", class))
		f.apply(fmt.Sprintf(object+"kind: HTTPRoute, spec: {parentRefs: [{name: %[1]s}], hostnames: [%[1]s.route.com]}}", class))
	}
	f.awaitHosts("ours.gateway.com", "ours.route.com", "plain.example.com", "tls.example.com")
	stop()
	f.cleanup("ours.gateway.com.")
	f.awaitConfigMap("coredns", "Corefile", stockCorefile)

	f = install(t, api, map[string]any{"mode": "coredns-import", "domains": []any{"theirs.example.com"}})
	f.putConfigMap("coredns-custom", "")
	_, stop = f.run()
	f.awaitConfigMap("coredns-custom", "ouroboros.override", "rewrite name theirs.example.com ouroboros-proxy.default.svc.cluster.local.\n")
	stop()
	f.cleanup("theirs.example.com.")
	f.awaitConfigMap("coredns-custom", "ouroboros.override", "")
	f.awaitConfigMap("coredns", "Corefile", stockCorefile)
}
