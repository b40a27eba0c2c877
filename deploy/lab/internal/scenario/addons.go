package scenario

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

const (
	proxyProtocol = "publishing: {proxyProtocol: true}"
	everything    = "cozystack.customizer=True cozystack.fluxcd=True cozystack.networking=True cozystack.ouroboros=True " +
		"cozystack.securitygroup-controller=True"
)

// addons proves ouroboros and SecurityGroups, in a cluster that has the customizer too.
var addons = Scenario{
	Name:   "addons",
	Plan:   rack.Plan{{Name: "cp1", Roles: []string{controlPlane, loadBalancer}}, {Name: "w1", Roles: []string{worker}}},
	Addons: true,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		cp1, w1 := r.Machines[0], r.Machines[1]
		call := func(ctx context.Context, host string) (string, error) {
			return r.Kubectl(ctx, "exec", "client", "--", "timeout", "5", "wget", "-qO-", "http://"+host)
		}
		greeted := func(host string) error {
			address, err := r.Kubectl(ctx, "get", "pod/client", "--output=jsonpath={.status.podIP}")
			return errors.Join(err, rack.Eventually(ctx, 4*time.Minute, func(ctx context.Context) error { return prints("hello to " + address)(call(ctx, host)) }))
		}
		corefile := func() (string, error) {
			return r.Kubectl(ctx, "get", "configmap/coredns", "--namespace=kube-system", "--output=jsonpath={.data}")
		}
		var stock string
		return append([]Step{
			{"two machines go from DHCP to a platform with the customizer and SecurityGroups", func() (err error) {
				if err := errors.Join(addAddons(ctx, r), editAndApply(ctx, r, rack.SetEndpoint(cp1.Address.String()))); err != nil {
					return err
				}
				r.PowerOn(ctx, r.Machines...)
				if err := nodesReady(ctx, r, r.Machines...); err != nil {
					return err
				}
				stock, err = corefile()
				return errors.Join(err, awaitPackages(ctx, r, customized))
			}},
			{"a pod that calls an Ingress's host fails, since nginx demands a header", func() error {
				if err := startIngress(ctx, r, w1); err != nil {
					return err
				}
				return errors.Join(
					failsWith("wget")(call(ctx, hostOf(w1))),
					awaitKubectl(ctx, r, contains(`broken header: "GET / HTTP/1.1`), "logs", "ingress"),
				)
			}},
			{"with the flag on, every Package is Ready", func() error {
				return errors.Join(editAndApply(ctx, r, rack.AddToPlatform(proxyProtocol)), awaitPackages(ctx, r, everything))
			}},
			{"the load balancer forwards port 80, with the client's address", func() error {
				return rack.Eventually(ctx, time.Minute, func(ctx context.Context) error {
					return prints("hello to " + sandbox.Appliance.Addr().String())(fetch(ctx, "http://"+cp1.Address.String()))
				})
			}},
			{"the pod's call succeeds through CoreDNS, and so does one under a wildcard", func() error {
				return errors.Join(greeted(hostOf(w1)), greeted("any.apps.example.com"))
			}},
		}, append(securityGroupSteps(ctx, r), []Step{
			{"with the flag off, ouroboros works on as an orphan", func() error {
				if err := editAndApply(ctx, r, rack.Edit{Old: "proxyProtocol: true", New: "proxyProtocol: false"}); err != nil {
					return err
				}
				return errors.Join(awaitKubectl(ctx, r, contains("orphaned"), "get", packages, "cozystack.ouroboros", "--output=jsonpath={.metadata.labels}"), greeted(hostOf(w1)))
			}},
			{"once it is removed, the Corefile is as it was, and no replica diverts the host", func() error {
				if _, err := r.Pilotlight(ctx, "platform", "remove", "--yes", "cozystack.ouroboros"); err != nil {
					return err
				}
				if _, err := r.Kubectl(ctx, "wait", "--for=delete", "service/ouroboros-proxy", "--namespace=cozy-ouroboros", "--timeout=5m"); err != nil {
					return err
				}
				for range 10 {
					if err := contains(w1.Address.String())(r.Kubectl(ctx, "exec", "client", "--", "nslookup", "-type=a", hostOf(w1)+".")); err != nil {
						return err
					}
				}
				return errors.Join(prints(stock)(corefile()), awaitPackages(ctx, r, customized))
			}},
		}...)...)
	},
}

// addAddons edits the rack file to turn the customizer on, and to lead ouroboros to the nginx of startIngress.
func addAddons(ctx context.Context, r *rack.Rack) error {
	c := &customizer{r: r}
	if err := c.start(ctx); err != nil {
		return err
	}
	const target = "ouroboros: {values: {ouroboros: {controller: {domains: [lab.internal, apps.example.com]}, proxy: {target: {namespace: " +
		"default, serviceName: ingress}}}}}"
	values := strings.Replace(c.file("values.yaml"), "components:\n", "components:\n  "+target+"\n", 1)
	return r.Edit(rack.AddToPlatform(values), rack.Edit{Old: "images: [", New: "images: [" + images.Nginx + ", "})
}

// hostOf is a name that the appliance resolves to the machine.
func hostOf(m rack.Machine) string { return m.Name + ".lab.internal" }

func startIngress(ctx context.Context, r *rack.Rack, public rack.Machine) error {
	manifest, err := platformFiles.ReadFile("platform/ingress.yaml")
	if err == nil {
		err = r.Apply(ctx, strings.NewReplacer("$ADDRESS", public.Address.String(), "$HOST", hostOf(public)).Replace(string(manifest)))
	}
	if err == nil {
		_, err = r.Kubectl(ctx, "wait", "--for=condition=Ready", "pod/ingress", "pod/client", "--timeout=3m")
	}
	return err
}

func fetch(ctx context.Context, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
