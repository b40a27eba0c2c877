package rack

import (
	"context"
	"os"
	"regexp"
	"strings"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
)

// FetchKubeconfig saves the output of `pilotlight kubeconfig`, for Kubectl.
func (r *Rack) FetchKubeconfig(ctx context.Context) error {
	_, err := r.SaveKubeconfig(ctx, "kubeconfig")
	return err
}

// SaveKubeconfig runs `pilotlight kubeconfig` with flags, and returns the path
// of a file with its output. The lab has no resolver, so a server that is
// EndpointName is dialled by its address, and verified by that name.
func (r *Rack) SaveKubeconfig(ctx context.Context, name string, flags ...string) (string, error) {
	kubeconfig, err := r.Pilotlight(ctx, append([]string{"kubeconfig"}, flags...)...)
	if err != nil {
		return "", err
	}
	kubeconfig = namedServer.ReplaceAllString(kubeconfig,
		"${1}tls-server-name: "+EndpointName+"\n${1}server: https://"+Endpoint.Addr().String())
	return r.path(name), os.WriteFile(r.path(name), []byte(kubeconfig), 0o600)
}

var namedServer = regexp.MustCompile(`( +)server: https://` + regexp.QuoteMeta(EndpointName))

// Kubectl runs kubectl as the cluster's administrator, and returns what it prints.
func (r *Rack) Kubectl(ctx context.Context, args ...string) (string, error) {
	return r.kubectl(ctx, "", args...)
}

// Apply applies a manifest to the cluster.
func (r *Rack) Apply(ctx context.Context, manifest string) error {
	_, err := r.kubectl(ctx, manifest, "apply", "--filename=-")
	return err
}

func (r *Rack) kubectl(ctx context.Context, input string, args ...string) (string, error) {
	cmd := command.New(ctx, r.supplies.Kubectl, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+r.path("kubeconfig"))
	cmd.Stdin = strings.NewReader(input)
	output, err := command.Output(cmd)
	return strings.TrimSpace(output), err
}

func (r *Rack) hasKubeconfig() bool {
	_, err := os.Stat(r.path("kubeconfig"))
	return err == nil
}
