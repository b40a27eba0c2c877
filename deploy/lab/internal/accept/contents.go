package accept

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// The names in a bundle's table of contents, which are a stored format of the product.
var (
	kernelName     = regexp.MustCompile(`^flatcar/(\w+)/amd64-usr/([\d.]+)/flatcar_production_pxe\.vmlinuz$`)
	kubernetesName = regexp.MustCompile(`^sysext/(?:\w+/)?kubernetes-v([\d.]+)-x86-64\.raw$`)
	chartName      = regexp.MustCompile(`^chart/.*/([^/]+)/([^/]+)$`)
	imageName      = regexp.MustCompile(`^image/amd64/(.+)$`)
	busyboxName    = regexp.MustCompile(`/busybox[:@]`)
)

// features are what a rack has that the checks depend on.
type features struct {
	Cilium, MetalLB, CertManager bool
	TestImage                    string // a busybox
}

// defaultFeatures are those of a bundle from the real upstreams. The busybox is
// that of Kubernetes' own tests, whose registry the rack needs anyway.
var defaultFeatures = features{Cilium: true, MetalLB: true, CertManager: true,
	TestImage: "registry.k8s.io/e2e-test-images/busybox:1.37.0-1"}

// contents say what rack a bundle was made for, since it holds no rack file.
type contents struct {
	Features       features
	Versions       Versions
	Fingerprint    string // of the key that signed Flatcar
	IPXE           string
	Charts, Images []string
	SHA256         string
	Size           int64

	kernelSum string
}

// An entry is what a name in the table of contents stands for.
type entry struct{ SHA256 string }

// readContents reads a bundle once through, and copies its kernel to kernelFile. To verify it is the daemon's job.
func readContents(path, kernelFile string) (c contents, err error) {
	file, err := os.Open(path)
	if err != nil {
		return c, err
	}
	defer file.Close()
	hash := sha256.New()
	whole := bufio.NewReader(io.TeeReader(file, hash))
	var plain io.Reader = whole
	if magic, _ := whole.Peek(2); string(magic) == "\x1f\x8b" {
		if plain, err = gzip.NewReader(whole); err != nil {
			return c, err
		}
	}

	archive := tar.NewReader(plain)
	var table struct{ Names map[string]entry }
	header, err := archive.Next()
	if err != nil || header.Name != "bundle.json" || json.NewDecoder(archive).Decode(&table) != nil {
		return c, errors.New("it is not a file that `pilotlight bundle create` wrote")
	}
	if c, err = contentsOf(table.Names); err != nil {
		return c, err
	}
	if err := extract(archive, "sha256/"+c.kernelSum, kernelFile); err != nil {
		return c, fmt.Errorf("read its kernel: %w", err)
	}
	if _, err := io.Copy(io.Discard, whole); err != nil {
		return c, err
	}
	c.SHA256 = fmt.Sprintf("%x", hash.Sum(nil))
	c.Size, err = file.Seek(0, io.SeekCurrent)
	return c, err
}

func extract(archive *tar.Reader, member, path string) error {
	for {
		header, err := archive.Next()
		if err != nil {
			return err
		}
		if header.Name == member {
			break
		}
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, archive)
	return errors.Join(err, file.Close())
}

func contentsOf(names map[string]entry) (contents, error) {
	c := contents{IPXE: "from --ipxe-dir"}
	charts := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if match := kernelName.FindStringSubmatch(name); match != nil {
			c.Fingerprint, c.Versions.Flatcar, c.kernelSum = match[1], match[2], names[name].SHA256
		}
		if match := kubernetesName.FindStringSubmatch(name); match != nil {
			c.Versions.Kubernetes = match[1]
		}
		if match := chartName.FindStringSubmatch(name); match != nil {
			charts[match[1]] = true
			c.Charts = append(c.Charts, match[1]+" "+match[2])
		}
		if match := imageName.FindStringSubmatch(name); match != nil {
			repository, _, _ := strings.Cut(match[1], "@")
			c.Images = append(c.Images, fmt.Sprintf("%.12s  %s", names[name].SHA256, repository))
			if busyboxName.MatchString(name) {
				c.Features.TestImage = match[1]
			}
		}
		if version, found := strings.CutPrefix(name, "ipxe/"); found {
			c.IPXE = version
		}
	}
	c.Features.Cilium, c.Features.MetalLB, c.Features.CertManager = charts["cilium"], charts["metallb"], charts["cert-manager"]
	if c.Versions.Flatcar == "" || c.Versions.Kubernetes == "" {
		return c, errors.New("it lacks Flatcar or Kubernetes for amd64; make it from a rack file with an amd64 control plane")
	}
	return c, nil
}

func (c contents) facts() []fact {
	charts := strings.Join(c.Charts, ", ")
	if charts == "" {
		charts = "none"
	}
	return []fact{
		{"Bundle", fmt.Sprintf("%d MiB, SHA-256 %s", c.Size>>20, c.SHA256)},
		{"Flatcar", c.Versions.Flatcar + ", signed by " + c.Fingerprint},
		{"Kubernetes", c.Versions.Kubernetes},
		{"iPXE", c.IPXE},
		{"Charts", charts},
	}
}
