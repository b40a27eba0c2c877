// Package tools provides the third-party programs that tests and the lab run.
// They come ready-made from conda-forge where a conda client is installed, and
// are otherwise compiled from their Go modules. What is in neither is unpacked
// from Debian's package. No way needs root.
package tools

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/cache"
)

// CNIPlugins are the reference plugins that nodes get.
var CNIPlugins = []string{"bridge", "host-local", "loopback", "portmap"}

// A program can be had from its source, and perhaps from conda-forge, or else from Debian.
type program struct {
	debian debianPackage
	conda  condaPackages
	source source
}

var catalogue = map[string]program{
	"bridge":     cniPlugin("main/bridge"),
	"host-local": cniPlugin("ipam/host-local"),
	"loopback":   cniPlugin("main/loopback"),
	"portmap":    cniPlugin("meta/portmap"),

	// conda-forge's etcd and CoreDNS are too old for kubeadm.
	"etcd":    {source: source{module: "etcd", pkg: "."}},
	"coredns": {source: source{module: "coredns", pkg: "."}},
	"pause":   {source: source{module: "pause", pkg: "."}},

	// Debian's stable release has only containerd 1.7.
	"containerd":              containerd("containerd"),
	"containerd-shim-runc-v2": containerd("containerd-shim-runc-v2"),
	"ctr":                     containerd("ctr"),

	"kustomize-controller": {source: source{module: "flux", pkg: "github.com/fluxcd/kustomize-controller"}},
	"source-controller":    {source: source{module: "flux", pkg: "github.com/fluxcd/source-controller"}},

	"ignition": {source: source{
		module: "ignition",
		pkg:    "github.com/coreos/ignition/v2/internal",
		cgo:    true,
		set: []string{
			"github.com/coreos/ignition/v2/internal/version.Raw=2.24.0",
			"github.com/coreos/ignition/v2/internal/distro.selinuxRelabel=false",
		},
	}},
	"helm": {
		conda:  condaPackages{name: "helm", specs: []string{"kubernetes-helm=4.2.0"}, dir: "bin"},
		source: source{pkg: "helm.sh/helm/v4/cmd/helm@v4.3.2"},
	},
	"crane": {
		conda:  condaPackages{name: "crane", specs: []string{"crane=0.21.6"}, dir: "bin"},
		source: source{pkg: "github.com/google/go-containerregistry/cmd/crane@v0.22.1"},
	},
	"actionlint": {
		conda:  condaPackages{name: "actionlint", specs: []string{"actionlint=1.7.12"}, dir: "bin"},
		source: source{pkg: "github.com/rhysd/actionlint/cmd/actionlint@v1.7.12"},
	},
	"ipmi_sim": {debian: "openipmi"},
	"golangci-lint": {
		conda:  condaPackages{name: "golangci-lint", specs: []string{"golangci-lint=2.12.2"}, dir: "bin"},
		source: source{pkg: "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2"},
	},
}

func containerd(name string) program {
	return program{source: source{module: "containerd", pkg: "github.com/containerd/containerd/v2/cmd/" + name}}
}

func cniPlugin(path string) program {
	return program{
		conda:  condaPackages{name: "cni-plugins", specs: []string{"cni-plugins=1.3.0"}, dir: "lib/cni"},
		source: source{module: "cni", pkg: "github.com/containernetworking/plugins/plugins/" + path},
	}
}

// Path returns the named program, fetching or building it the first time. The
// path changes whenever the program does, so it can stand for it in a recipe.
func Path(ctx context.Context, name string) (string, error) {
	paths, err := Paths(ctx, name)
	return paths[name], err
}

func cataloguePath(ctx context.Context, name string) (string, error) {
	p, ok := catalogue[name]
	if !ok {
		known := append(slices.Sorted(maps.Keys(catalogue)), kubernetesPrograms...)
		return "", fmt.Errorf("no tool is called %q; there are %s", name, strings.Join(known, ", "))
	}
	if p.debian != "" {
		return p.debian.unpack(ctx, name)
	}
	if client := condaClient(); client != "" && p.conda.specs != nil {
		return p.conda.install(ctx, client, name)
	}
	return p.source.build(ctx, name)
}

// Paths is Path for several programs, by name.
func Paths(ctx context.Context, names ...string) (map[string]string, error) {
	return PathsFor(ctx, KubernetesVersion, names...)
}

// Dir returns one directory, fit for PATH, that holds the named programs.
func Dir(ctx context.Context, names ...string) (string, error) {
	paths, err := Paths(ctx, names...)
	if err != nil {
		return "", err
	}
	return cache.Get("bin", []any{paths}, func(dir string) error {
		for name, path := range paths {
			if err := os.Symlink(path, filepath.Join(dir, name)); err != nil {
				return err
			}
		}
		return nil
	})
}
