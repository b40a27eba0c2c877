package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/cache"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
)

const (
	// KubernetesVersion is the release that the lab runs by default, because it is the quickest to get.
	KubernetesVersion = "1.34.3"
	// OldKubernetesVersion is the one before, with etcd 3.5.
	OldKubernetesVersion = "1.33.4"
)

// onCondaForge lists the releases that need no compiling.
var onCondaForge = []string{OldKubernetesVersion, KubernetesVersion}

var kubernetesPrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler", "kubeadm", "kubectl",
	"kubelet"}

// PathsFor is Paths, with Kubernetes' programs at any release.
func PathsFor(ctx context.Context, version string, names ...string) (map[string]string, error) {
	paths := make(map[string]string, len(names))
	for _, name := range names {
		var err error
		if slices.Contains(kubernetesPrograms, name) {
			paths[name], err = kubernetesPath(ctx, version, name)
		} else {
			paths[name], err = cataloguePath(ctx, name)
		}
		if err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func kubernetesPath(ctx context.Context, version, name string) (string, error) {
	if client := condaClient(); client != "" && slices.Contains(onCondaForge, version) {
		specs := []string{"kubernetes-server=" + version, "kubernetes-node=" + version, "kubernetes-client=" + version}
		return condaPackages{name: "kubernetes", specs: specs, dir: "bin"}.install(ctx, client, name)
	}
	module, err := kubernetesModule(ctx, version)
	if err != nil {
		return "", err
	}
	major, rest, _ := strings.Cut(version, ".")
	minor, _, _ := strings.Cut(rest, ".")
	var set []string
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		set = append(set, pkg+".gitVersion=v"+version, pkg+".gitMajor="+major, pkg+".gitMinor="+minor)
	}
	return source{pkg: "k8s.io/kubernetes/cmd/" + name, set: set}.buildIn(ctx, module, name)
}

// stagedModule matches the modules that Kubernetes' go.mod takes from its own tree.
var stagedModule = regexp.MustCompile(`(?m)^\s*(k8s\.io/\S+) => \./staging/`)

// kubernetesModule writes a module from which a release's programs can be built.
// Kubernetes' own go.mod names its staged modules at v0.0.0, so each needs a replacement.
func kubernetesModule(ctx context.Context, version string) (string, error) {
	return cache.Get("kubernetes-module", []any{version, kubernetesPrograms}, func(dir string) error {
		listing, err := command.Output(command.New(ctx, "go", "-C", dir, "mod", "download", "-json", "k8s.io/kubernetes@v"+version))
		if err != nil {
			return err
		}
		var download struct{ GoMod string }
		if err := json.Unmarshal([]byte(listing), &download); err != nil {
			return err
		}
		theirs, err := os.ReadFile(download.GoMod)
		if err != nil {
			return err
		}
		edits := []string{"mod", "edit", "-require=k8s.io/kubernetes@v" + version}
		for _, match := range stagedModule.FindAllSubmatch(theirs, -1) {
			edits = append(edits, fmt.Sprintf("-replace=%s=%[1]s@v0%s", match[1], strings.TrimPrefix(version, "1")))
		}
		for _, name := range kubernetesPrograms {
			edits = append(edits, "-tool=k8s.io/kubernetes/cmd/"+name)
		}
		return runGo(ctx, dir, []string{"mod", "init", "lab/kubernetes"}, edits, []string{"mod", "tidy"})
	})
}

// etcdModules matches the lines of a go.mod that tie it to one release of etcd.
var etcdModules = regexp.MustCompile(`(?m)^.*go\.etcd\.io/etcd/.*\n`)

// EtcdPath returns etcd or etcdutl, at any release.
func EtcdPath(ctx context.Context, version, name string) (string, error) {
	programs, err := programsDir()
	if err != nil {
		return "", err
	}
	// Starting from one module, most releases share their dependencies, and so compile sooner.
	base, pkg, needed := os.DirFS(filepath.Join(programs, "etcd")), ".", "go.etcd.io/etcd/server/v3"
	if strings.HasPrefix(version, "3.5.") {
		base = os.DirFS(filepath.Join(programs, "etcd-3.5"))
	}
	if name == "etcdutl" {
		pkg, needed = "go.etcd.io/etcd/etcdutl/v3", "go.etcd.io/etcd/etcdutl/v3"
	}
	module, err := cache.Get(name+"-module", []any{version, needed, base}, func(dir string) error {
		if err := os.CopyFS(dir, base); err != nil {
			return err
		}
		goMod := filepath.Join(dir, "go.mod")
		text, err := os.ReadFile(goMod)
		if err != nil {
			return err
		}
		if err := os.WriteFile(goMod, etcdModules.ReplaceAll(text, nil), 0o644); err != nil {
			return err
		}
		return runGo(ctx, dir, []string{"mod", "edit", "-require=" + needed + "@v" + version}, []string{"list", "-mod=mod", "-deps", pkg})
	})
	if err != nil {
		return "", err
	}
	return source{pkg: pkg}.buildIn(ctx, module, name)
}

// releasedCommit is the last release of Pilotlight.
const releasedCommit = "7cb38aa"

// Released returns the binary of Pilotlight's last release, built from the checkout's history.
func Released(ctx context.Context) (string, error) {
	programs, err := programsDir()
	if err != nil {
		return "", err
	}
	module, err := cache.Get("released-module", []any{releasedCommit}, func(dir string) error {
		return command.Run(ctx, "bash", "-c", `set -o pipefail; git -C "$1" archive "$2" | tar --extract --directory="$3"`,
			"bash", filepath.Join(programs, "../../.."), releasedCommit, dir)
	})
	if err != nil {
		return "", err
	}
	return source{pkg: "./cmd/pilotlight", set: []string{"main.stamp=" + releasedCommit}}.buildIn(ctx, module, "pilotlight")
}

func runGo(ctx context.Context, dir string, commands ...[]string) error {
	for _, args := range commands {
		if err := command.Run(ctx, "go", append([]string{"-C", dir}, args...)...); err != nil {
			return err
		}
	}
	return nil
}
