package accept

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"text/template"
	"time"
)

// The applications: a server, a client that its SecurityGroup admits, and one that it does not.
const (
	web      = "web"
	client   = "client"
	stranger = "stranger"
)

const (
	greeting = "hello from web"
	noAnswer = "no answer"
)

//go:embed workloads.yaml.tmpl
var workloadsText string

var workloadsTemplate = template.Must(template.New("workloads").Parse(workloadsText))

type cluster interface {
	Kubectl(ctx context.Context, args ...string) (string, error)
	Apply(ctx context.Context, manifest string) error
}

// workloads are the test pods.
type workloads struct{ cluster cluster }

func onPods(do func(workloads, context.Context) error) func(context.Context, *session) error {
	return func(ctx context.Context, s *session) error { return do(s.pods, ctx) }
}

// startPods puts the client on the first machine, and the others on the last.
func startPods(ctx context.Context, s *session) error {
	first, last := s.lab.Machines[0].Name, s.lab.Machines[len(s.lab.Machines)-1].Name
	type app struct{ Name, Node, Script string }
	apps := []app{
		{web, last, "echo " + greeting + " | tee /tmp/index.html && exec httpd -f -p 8080 -h /tmp"},
		{client, first, "exec sleep 86400"},
		{stranger, last, "exec sleep 86400"},
	}
	var manifest strings.Builder
	err := workloadsTemplate.Execute(&manifest, struct {
		Apps  []app
		Image string
	}{apps, s.Contents.Features.TestImage})
	if err != nil {
		return err
	}
	if err := s.pods.apply(ctx, manifest.String()); err != nil {
		return err
	}
	for _, a := range apps {
		if err := s.pods.await(ctx, "Running "+a.Node, "get", "pods", "--selector=app="+a.Name, "--output=jsonpath={.items[*].status.phase} {.items[*].spec.nodeName}"); err != nil {
			return fmt.Errorf("%s: %w", a.Name, err)
		}
	}
	return s.pods.await(ctx, greeting, "logs", "deployment/"+web)
}

func (w workloads) serviceAnswers(ctx context.Context) error {
	return w.awaitGreeting(ctx, stranger, "http://web.accept.svc.cluster.local")
}

func (w workloads) clientReachesWeb(ctx context.Context) error {
	url, err := w.webURL(ctx)
	if err != nil {
		return err
	}
	return w.awaitGreeting(ctx, client, url)
}

// loadBalancerAnswers asks from the appliance's side of the LAN, which finds the address only by ARP.
func (w workloads) loadBalancerAnswers(ctx context.Context) error {
	const service = `{apiVersion: v1, kind: Service, metadata: {namespace: accept, name: public},
  spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}`
	if err := w.apply(ctx, service); err != nil {
		return err
	}
	return eventually(ctx, func(ctx context.Context) error {
		text, err := w.kubectl(ctx, "get", "service/public", "--output=jsonpath={.status.loadBalancer.ingress[*].ip}")
		if err != nil {
			return err
		}
		address, err := netip.ParseAddr(text)
		if err != nil || !loadBalancerPool.Contains(address) {
			return fmt.Errorf("the Service has the address %q, want one in %s", text, loadBalancerPool)
		}
		page, err := get(ctx, "http://"+text)
		return expect(page, err, greeting)
	})
}

func get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{Timeout: 10 * time.Second}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return strings.TrimSpace(string(page)), err
}

// webURL has the pod's own address, so that neither DNS nor kube-proxy has a part in a request.
func (w workloads) webURL(ctx context.Context) (url string, err error) {
	err = eventually(ctx, func(ctx context.Context) error {
		text, err := w.kubectl(ctx, "get", "pods", "--selector=app="+web, "--output=jsonpath={.items[*].status.podIP}")
		if err == nil {
			_, err = netip.ParseAddr(text)
		}
		url = "http://" + text + ":8080"
		return err
	})
	return url, err
}

// fetch returns the page that an application gets from url, or text that ends in noAnswer.
// It fails only if the application could not be asked, which must not pass for a refusal.
func (w workloads) fetch(ctx context.Context, app, url string) (string, error) {
	return w.kubectl(ctx, "exec", "deployment/"+app, "--", "sh", "-c", "timeout 10 wget -qO- "+url+" 2>&1 || echo "+noAnswer)
}

func (w workloads) awaitGreeting(ctx context.Context, app, url string) error {
	return eventually(ctx, func(ctx context.Context) error { return w.getsGreeting(ctx, app, url) })
}

func (w workloads) getsGreeting(ctx context.Context, app, url string) error {
	page, err := w.fetch(ctx, app, url)
	if err := expect(page, err, greeting); err != nil {
		return fmt.Errorf("the pod %s asked for %s: %w", app, url, err)
	}
	return nil
}

func (w workloads) kubectl(ctx context.Context, args ...string) (string, error) {
	return w.cluster.Kubectl(ctx, append([]string{"--namespace=accept"}, args...)...)
}

func (w workloads) apply(ctx context.Context, manifest string) error {
	// kubectl takes text that starts with a brace for JSON.
	return eventually(ctx, func(ctx context.Context) error { return w.cluster.Apply(ctx, "---\n"+manifest) })
}

func (w workloads) await(ctx context.Context, want string, args ...string) error {
	return eventually(ctx, func(ctx context.Context) error {
		got, err := w.kubectl(ctx, args...)
		return expect(got, err, want)
	})
}

func (w workloads) awaitCondition(ctx context.Context, object, condition string) error {
	return eventually(ctx, func(ctx context.Context) error {
		got, err := w.kubectl(ctx, "get", object, fmt.Sprintf("--output=jsonpath={range .status.conditions[?(@.type==%q)]}{.status} {.reason}: {.message}{end}", condition))
		if err == nil && !strings.HasPrefix(got, "True ") {
			return fmt.Errorf("its condition %s is %q", condition, got)
		}
		return err
	})
}
