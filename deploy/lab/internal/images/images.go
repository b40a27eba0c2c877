// Package images builds container images that go by the names kubeadm expects.
// The programs in them are real; the digests are not upstream's.
package images

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/cache"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/tools"
)

const (
	// Busybox is the image for test pods.
	Busybox = "docker.io/library/busybox:test"
	// Nginx is Debian's.
	Nginx = "docker.io/library/nginx:test"
	// NameAnnotation holds an image's full name in the layout's index.
	NameAnnotation = "org.opencontainers.image.ref.name"
)

//go:embed layer
var layerScript string

// A blueprint is a base layer, as the script names them, and perhaps a program.
type blueprint struct {
	base    string
	program string // its path in the image; the last element is the tool's name
	helper  string // the same for a second tool
	root    string // unpacked packages to take the program and its libraries from, if it is no tool
}

// blueprints are keyed by the last element of the repository.
var blueprints = map[string]blueprint{
	"busybox":                 {base: "shell"},
	"coredns":                 {base: "bare", program: "/coredns"},
	"etcd":                    {base: "bare", program: "/usr/local/bin/etcd", helper: "/usr/local/bin/etcdutl"},
	"kube-apiserver":          {base: "bare", program: "/usr/local/bin/kube-apiserver"},
	"kube-controller-manager": {base: "bare", program: "/usr/local/bin/kube-controller-manager"},
	"kube-proxy":              {base: "netfilter", program: "/usr/local/bin/kube-proxy"},
	"kube-scheduler":          {base: "bare", program: "/usr/local/bin/kube-scheduler"},
	"pause":                   {base: "bare", program: "/pause"},
}

func repositoryOf(image string) string {
	repository, _, _ := strings.Cut(path.Base(image), ":")
	return repository
}

// An Order says which images to build, besides Busybox.
type Order struct {
	Kubernetes []string // versions, each with the images that its kubeadm lists
	Released   bool     // also the etcd that Pilotlight's last release asks for with the first of those
	More       []string // each is Nginx, or an image of the tool that it is named after
}

const etcdRepository = "registry.k8s.io/etcd"

// etcdVersions are what the appliance asks for with each series, in place of
// kubeadm's own choice, and releasedEtcdVersions what its last release does.
var (
	etcdVersions         = map[string]string{"1.33": "3.5.33", "1.34": "3.6.14", "1.35": "3.6.14", "1.36": "3.6.14", "1.37": "3.7.1"}
	releasedEtcdVersions = map[string]string{"1.33": "3.5.24", "1.34": "3.6.5", "1.35": "3.6.6", "1.36": "3.6.8"}
)

// Etcd returns the version of etcd that goes with a release of Kubernetes.
func Etcd(kubernetes string) string { return etcdVersions[series(kubernetes)] }

// nearestEtcd stands in for the releases whose Go modules cannot be had everywhere.
var nearestEtcd = map[string]string{"3.5.24": "3.5.23", "3.6.6": "3.6.5"}

// ReleasedEtcd returns the version in the image that the last release of Pilotlight asks for.
func ReleasedEtcd(kubernetes string) string {
	tagged := releasedEtcdVersions[series(kubernetes)]
	return cmp.Or(nearestEtcd[tagged], tagged)
}

func series(version string) string { return strings.TrimSuffix(version, path.Ext(version)) }

// A recipe is one image to build.
type recipe struct {
	name string
	blueprint
	programs map[string]string // the paths of its tools, by name
}

// Build returns an OCI layout that holds the images of an order.
func Build(ctx context.Context, debian standin.Debian, order Order) (string, error) {
	recipes, err := order.recipes(ctx)
	if err != nil {
		return "", err
	}
	return cache.Get("images", []any{debian, layerScript, recipes, otherArchitectures}, func(dir string) error {
		store, err := layout.Write(dir, empty.Index)
		if err != nil {
			return err
		}
		for _, r := range recipes {
			image, err := r.build(ctx, debian, r.name, r.programs)
			if err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			index, err := multiPlatform(r.name, image)
			if err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			if err := store.AppendIndex(index, layout.WithAnnotations(map[string]string{NameAnnotation: r.name})); err != nil {
				return err
			}
		}
		return nil
	})
}

func (o Order) recipes(ctx context.Context) (recipes []recipe, err error) {
	blueprints, err := o.blueprints(ctx)
	if err != nil {
		return nil, err
	}
	for i, version := range o.Kubernetes {
		names, err := kubeadmImages(ctx, version)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			names = append(append(names, Busybox), o.More...)
		}
		if i == 0 && o.Released {
			names = append(names, etcdImage(releasedEtcdVersions[series(version)]))
		}
		for _, name := range names {
			b, ok := blueprints[repositoryOf(name)]
			if !ok {
				return nil, fmt.Errorf("kubeadm wants %s, for which there is no blueprint", name)
			} else if slices.ContainsFunc(recipes, func(r recipe) bool { return r.name == name }) {
				continue
			}
			programs, err := b.programsFor(ctx, name, version)
			if err != nil {
				return nil, err
			}
			recipes = append(recipes, recipe{name, b, programs})
		}
	}
	return recipes, nil
}

func etcdImage(version string) string { return etcdRepository + ":" + version + "-0" }

// programsFor gives an image of etcd the release that its tag names.
func (b blueprint) programsFor(ctx context.Context, image, kubernetes string) (map[string]string, error) {
	if tag, isEtcd := strings.CutPrefix(image, etcdRepository+":"); isEtcd {
		version := strings.TrimSuffix(tag, "-0")
		etcd, etcdErr := tools.EtcdPath(ctx, cmp.Or(nearestEtcd[version], version), "etcd")
		etcdutl, err := tools.EtcdPath(ctx, Etcd(kubernetes), "etcdutl")
		return map[string]string{"etcd": etcd, "etcdutl": etcdutl}, errors.Join(etcdErr, err)
	}
	var names []string
	for _, program := range b.tools() {
		names = append(names, path.Base(program))
	}
	return tools.PathsFor(ctx, kubernetes, names...)
}

func (o Order) blueprints(ctx context.Context) (map[string]blueprint, error) {
	all := maps.Clone(blueprints)
	for _, name := range o.More {
		b := blueprint{base: "bare", program: "/" + repositoryOf(name)}
		if name == Nginx {
			root, err := standin.Extract(ctx, "nginx", "nginx")
			if err != nil {
				return nil, err
			}
			b.program, b.root = "/usr/sbin/nginx", root
		}
		all[repositoryOf(name)] = b
	}
	return all, nil
}

func kubeadmImages(ctx context.Context, version string) ([]string, error) {
	if Etcd(version) == "" {
		return nil, fmt.Errorf("the lab knows no etcd for Kubernetes %s", version)
	}
	programs, err := tools.PathsFor(ctx, version, "kubeadm")
	if err != nil {
		return nil, err
	}
	list, err := command.Output(command.New(ctx, programs["kubeadm"], "config", "images", "list", "--kubernetes-version", version))
	names := slices.DeleteFunc(strings.Fields(list), func(name string) bool { return repositoryOf(name) == "etcd" })
	return append(names, etcdImage(Etcd(version))), err
}

// tools returns the paths in the image of those programs that are tools.
func (b blueprint) tools() []string {
	switch {
	case b.program == "" || b.root != "":
		return nil
	case b.helper != "":
		return []string{b.program, b.helper}
	}
	return []string{b.program}
}

func (b blueprint) build(ctx context.Context, debian standin.Debian, name string, programs map[string]string) (v1.Image, error) {
	base, err := command.Output(command.New(ctx, "chroot", debian.Root(),
		"/usr/bin/env", "--ignore-environment", "PATH=/usr/sbin:/usr/bin", "bash", "-c", layerScript, "layer", b.base))
	if err != nil {
		return nil, err
	}
	archives := [][]byte{[]byte(base)}
	// The label gives two tags two digests, even where they hold the same program.
	config := v1.Config{Env: []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"}, Labels: map[string]string{NameAnnotation: name}}
	if b.program != "" {
		archive, err := b.archive(ctx, programs)
		if err != nil {
			return nil, err
		}
		archives = append(archives, archive)
		config.Entrypoint = []string{b.program}
	}

	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"}, Config: config,
	})
	if err != nil {
		return nil, err
	}
	for _, archive := range archives {
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
		layer, err := tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}

func (b blueprint) archive(ctx context.Context, programs map[string]string) ([]byte, error) {
	if b.root == "" {
		return archiveTools(b.tools(), programs)
	}
	archive, err := command.Output(command.New(ctx, "tar", "--create", "--directory", b.root, b.program[1:], "usr/lib/x86_64-linux-gnu"))
	return []byte(archive), err
}

// archiveTools returns a tar archive that has, at each of the paths, the program of that name.
func archiveTools(paths []string, programs map[string]string) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, to := range paths {
		data, err := os.ReadFile(programs[path.Base(to)])
		if err != nil {
			return nil, err
		}
		if err := w.WriteHeader(&tar.Header{Name: to[1:], Mode: 0o755, Size: int64(len(data))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}
