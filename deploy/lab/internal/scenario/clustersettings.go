package scenario

import (
	"context"
	"crypto/tls"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

//go:embed ha/kubernetes.yaml
var clusterSettings string

const (
	extraSAN   = "kube.example.org"
	secretName = "lab-secret"

	// Where etcd keeps its data.
	stackedData   = "/var/lib/etcd"
	dedicatedData = "/var/lib/pilotlight-etcd"
)

// writeClusterSettings also puts small into a group with fewer pods.
func writeClusterSettings(ctx context.Context, r *rack.Rack, small rack.Machine) error {
	return editAndApply(ctx, r,
		rack.SetEndpoint(rack.EndpointName),
		rack.AddToKubernetes(strings.NewReplacer("$ADDRESS", rack.Endpoint.Addr().String(), "$SAN", extraSAN).Replace(clusterSettings)),
		rack.AddSections("groups: {small: {kubelet: {maxPods: 50}}}"),
		rack.AddLines(small, "groups: [small]"),
	)
}

func certificatesHaveSAN(ctx context.Context, r *rack.Rack, planes []rack.Machine) error {
	return each(planes, func(m rack.Machine) error {
		as := func(name string) (string, error) {
			return r.Kubectl(ctx, ownServer(m), "--tls-server-name="+name, "get", "--raw=/livez/ping")
		}
		return errors.Join(prints("ok")(as(extraSAN)), failsWith("certificate is valid for")(as("other.example.org")))
	})
}

// secretIsSealed writes the ConfigMap last, so a member that has it has the Secret too.
func secretIsSealed(ctx context.Context, r *rack.Rack, dataDir string, members []rack.Machine) error {
	if _, err := r.Kubectl(ctx, "create", "secret", "generic", secretName, "--from-literal=text=witness-in-a-secret"); err != nil {
		return err
	}
	if _, err := r.Kubectl(ctx, "create", "configmap", "lab-plain", "--from-literal=text=witness-in-a-configmap"); err != nil {
		return err
	}
	return each(members, func(m rack.Machine) error {
		return awaitOutput(ctx, r, m, 30*time.Second, "witness-in-a-configmap",
			"sudo grep --recursive --text --only-matching --no-filename -E 'witness-in-a-(secret|configmap)' "+dataDir+" | sort --unique")
	})
}

// secretIsAudited reads every log, since the balancer chose the server.
func secretIsAudited(ctx context.Context, r *rack.Rack, planes []rack.Machine) error {
	var entries string
	for _, m := range planes {
		found, err := r.SSH(ctx, m, "sudo awk /"+secretName+"/ /var/log/kubernetes/audit.log")
		if err != nil {
			return err
		}
		entries += found
	}
	return contains(`"verb":"create"`)(entries, nil)
}

func componentsAreConfigured(ctx context.Context, r *rack.Rack, planes []rack.Machine) error {
	if _, err := r.Kubectl(ctx, "create", "service", "nodeport", "low", "--tcp=80", "--node-port=20080"); err != nil {
		return err
	}
	return each(planes, func(m rack.Machine) error {
		pod := func(component, path string) (string, error) {
			return r.Kubectl(ctx, "get", "pod", "--namespace=kube-system", component+"-"+m.Name, "--output=jsonpath="+path)
		}
		return errors.Join(
			contains("--terminated-pod-gc-threshold=77")(pod("kube-controller-manager", "{..command}")),
			contains("--profiling=false")(pod("kube-scheduler", "{..command}")),
			prints("by the rack file")(pod("kube-scheduler", "{.metadata.annotations.patched}")),
		)
	})
}

// eventsAreLimited sends more than the bursts of all API servers together.
func eventsAreLimited(ctx context.Context, r *rack.Rack) error {
	api, err := r.API(ctx)
	if err != nil {
		return err
	}
	const event = `{"metadata": {"generateName": "flood-"}, "involvedObject": {"namespace": "kube-public"}}`
	for range 200 {
		if err := api.Send(ctx, http.MethodPost, "/api/v1/namespaces/kube-public/events", event); err != nil {
			return contains("limit reached on type Namespace")(err.Error(), nil)
		}
	}
	return errors.New("every event was accepted")
}

func ciphersAreLimited(ctx context.Context, r *rack.Rack) error {
	api, err := r.API(ctx)
	if err != nil {
		return err
	}
	offer := func(suites ...uint16) error {
		api.TLS = api.TLS.Clone()
		api.TLS.MaxVersion, api.TLS.CipherSuites = tls.VersionTLS12, suites
		return api.Send(ctx, http.MethodGet, "/version", "")
	}
	if err := offer(tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256); err != nil {
		return fmt.Errorf("a listed cipher: %w", err)
	}
	return failsWith("handshake failure")("a connection",
		offer(tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384))
}

func maxPods(ctx context.Context, r *rack.Rack, m rack.Machine) (string, error) {
	return r.Kubectl(ctx, "get", "node", m.Name, "--output=jsonpath={.status.capacity.pods}")
}

func userHasNoRights(ctx context.Context, r *rack.Rack) error {
	path, err := r.SaveKubeconfig(ctx, "alice.kubeconfig", "--user", "alice", "--group", "developers")
	if err != nil {
		return err
	}
	return errors.Join(
		prints("alice developers system:authenticated")(r.Kubectl(ctx, "--kubeconfig", path, "auth", "whoami",
			"--output=jsonpath={.status.userInfo.username} {.status.userInfo.groups[*]}")),
		failsWith(`User "alice" cannot list`)(r.Kubectl(ctx, "--kubeconfig", path, "get", "pods")),
	)
}
