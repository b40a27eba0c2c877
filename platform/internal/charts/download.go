package charts

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/registry"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	maxArchiveBytes = 8 << 20
	maxIndexBytes   = 32 << 20
	downloadTimeout = 2 * time.Minute
)

// Download returns a chart's archive, from an OCI registry or a Helm repository,
// and whether one of Docker's logins was used for it.
func Download(ctx context.Context, c inventory.Chart) (tgz []byte, usedLogin bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	repository := strings.TrimSuffix(c.Repository, "/")
	logins := new(dockerLogins)
	auth := remote.WithAuthFromKeychain(logins)
	if location, isOCI := strings.CutPrefix(repository, "oci://"); isOCI {
		tgz, err = pull(ctx, location+"/"+c.Name+":"+c.Tag(), auth)
	} else {
		tgz, err = fromIndex(ctx, repository+"/index.yaml", c, auth)
	}
	if err != nil {
		return nil, false, err
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(tgz))
	if err != nil {
		return nil, false, fmt.Errorf("the download from %s is not a Helm chart: %w", repository, err)
	}
	if loaded.Name() != c.Name || !SameVersion(loaded.Metadata.Version, c.Version) {
		return nil, false, fmt.Errorf("%s sent %s %s instead of %s", repository, loaded.Name(), loaded.Metadata.Version, c)
	}
	return tgz, logins.used, nil
}

// dockerLogins is Docker's keychain, and notes whether that had a login for a registry.
type dockerLogins struct{ used bool }

func (d *dockerLogins) Resolve(target authn.Resource) (authn.Authenticator, error) {
	login, err := authn.DefaultKeychain.Resolve(target)
	d.used = d.used || login != authn.Anonymous
	return login, err
}

// SameVersion compares two versions of a chart, with or without their leading "v".
func SameVersion(a, b string) bool { return strings.TrimPrefix(a, "v") == strings.TrimPrefix(b, "v") }

// pull returns the chart in an OCI artifact, which the library holds to its digest.
func pull(ctx context.Context, location string, options ...remote.Option) ([]byte, error) {
	ref, err := name.ParseReference(location)
	if err != nil {
		return nil, err
	}
	defaults := []remote.Option{remote.WithContext(ctx), remote.WithTransport(http.DefaultTransport)}
	artifact, err := remote.Image(ref, append(defaults, options...)...)
	if err != nil {
		return nil, err
	}
	layers, err := artifact.Layers()
	if err != nil {
		return nil, err
	}
	for _, layer := range layers {
		if mediaType, _ := layer.MediaType(); mediaType == registry.ChartLayerMediaType {
			content, err := layer.Compressed()
			if err != nil {
				return nil, err
			}
			return readAll(location, content, maxArchiveBytes)
		}
	}
	return nil, fmt.Errorf("%s is not a Helm chart", location)
}

// index is the part of a repository's index.yaml that leads to an archive.
type index struct {
	Entries map[string][]struct {
		Version, Digest string
		URLs            []string
	}
}

func fromIndex(ctx context.Context, indexURL string, c inventory.Chart, logins remote.Option) ([]byte, error) {
	text, err := get(ctx, indexURL, maxIndexBytes)
	if err != nil {
		return nil, err
	}
	var listed index
	if err := yaml.Unmarshal(abridged(text, c), &listed); err != nil {
		return nil, fmt.Errorf("%s is not a Helm repository's index: %.200s", indexURL, err.Error())
	}
	for _, entry := range listed.Entries[c.Name] {
		if SameVersion(entry.Version, c.Version) && len(entry.URLs) > 0 {
			return fromEntry(ctx, indexURL, entry.URLs[0], strings.TrimPrefix(entry.Digest, "sha256:"), logins)
		}
	}
	return nil, fmt.Errorf("%s does not list %s", indexURL, c)
}

// abridged cuts a large index down to the entries that may be the chart's, since parsing takes
// many times its size in memory. Only one that is laid out as Helm writes it can be cut.
func abridged(text []byte, c inventory.Chart) []byte {
	heading := "\n  " + c.Name + ":\n"
	_, below, found := bytes.Cut(text, []byte(heading+"  - "))
	if len(text) < 1<<20 || !found {
		return text
	}
	if end := endOfList.FindIndex(below); end != nil {
		below = below[:end[0]]
	}
	short := []byte("entries:" + heading)
	for entry := range bytes.SplitSeq(below, []byte("\n  - ")) {
		if bytes.Contains(entry, []byte(strings.TrimPrefix(c.Version, "v"))) {
			short = fmt.Appendf(short, "  - %s\n", entry)
		}
	}
	return short
}

// endOfList finds the next chart's name, or the next top-level key.
var endOfList = regexp.MustCompile(`\n(  )?[^-\s]`)

func fromEntry(ctx context.Context, indexURL, link, digest string, logins remote.Option) ([]byte, error) {
	if location, isOCI := strings.CutPrefix(link, "oci://"); isOCI {
		return pull(ctx, location, logins)
	}
	address, err := url.Parse(indexURL)
	if err == nil {
		address, err = address.Parse(link)
	}
	if err != nil {
		return nil, err
	}
	tgz, err := get(ctx, address.String(), maxArchiveBytes)
	if got := fmt.Sprintf("%x", sha256.Sum256(tgz)); err == nil && digest != "" && got != digest {
		return nil, fmt.Errorf("the SHA-256 of %s is %s, and its index says %s", address, got, digest)
	}
	return tgz, err
}

func get(ctx context.Context, address string, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	// A server may label a .tgz as an encoding, and the digest is of the bytes as stored.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("%s answered %s", address, response.Status), response.Body.Close())
	}
	return readAll(address, response.Body, limit)
}

func readAll(what string, body io.ReadCloser, limit int64) ([]byte, error) {
	defer body.Close()
	content, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", what, limit>>20)
	}
	return content, err
}
