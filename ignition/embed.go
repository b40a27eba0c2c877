package ignition

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// maxEmbeddedBytes keeps a config, in base64, within the 128 MiB that older releases give the OEM partition.
const maxEmbeddedBytes = 48 << 20

// Download is a resource that a config names.
type Download struct {
	URL    string
	Header http.Header
	// CAs, in PEM, are trusted beside the system's.
	CAs [][]byte
	// Proxy is the config's own, if it has one.
	Proxy inventory.Proxy
	// MaxBytes is as much as there is room for.
	MaxBytes int64
}

// Embed returns the step's config, from [Disk], with every HTTP and HTTPS resource fetched,
// verified and put inside, so that the first boot needs no network.
func Embed(step protocol.InstallStep, fetch func(Download) ([]byte, error)) ([]byte, error) {
	parsed, _, err := v3_4.Parse(step.Ignition)
	if err != nil {
		return nil, err
	}
	e := &embedder{fetch: fetch, room: maxEmbeddedBytes, reservation: reservationOfStep(step)}
	e.cas = collect.Map(step.TrustedCAs, func(certificate string) []byte { return []byte(certificate) })
	f := flattener{embedder: e}
	parsed, err = f.flatten(parsed, 0)
	if err != nil {
		return nil, err
	}
	for _, resource := range resourcesOf(&parsed) {
		if err := e.embed(resource, parsed.Ignition.Proxy); err != nil {
			return nil, err
		}
	}
	return (&config{Config: parsed}).encode()
}

type embedder struct {
	fetch       func(Download) ([]byte, error)
	cas         [][]byte
	room        int64
	reservation reservation
}

// embed leaves the resource's compression and hash in place, for Ignition to check again.
func (e *embedder) embed(r *types.Resource, proxy types.Proxy) error {
	if e == nil || !isWeb(*r) {
		return nil
	}
	header, err := r.HTTPHeaders.Parse()
	if err != nil {
		return err
	}
	download := Download{URL: *r.Source, Header: header, CAs: e.cas, MaxBytes: e.room}
	download.Proxy.HTTP = *cmp.Or(proxy.HTTPProxy, new(""))
	download.Proxy.HTTPS = *cmp.Or(proxy.HTTPSProxy, &download.Proxy.HTTP)
	for _, host := range proxy.NoProxy {
		download.Proxy.NoProxy = append(download.Proxy.NoProxy, string(host))
	}
	content, err := e.fetch(download)
	if e.room -= int64(len(content)); err == nil && e.room < 0 {
		err = fmt.Errorf("the snippets download more than %d MiB together; ship this file as a sysext", maxEmbeddedBytes>>20)
	}
	if err == nil {
		err = unpack(*r, content, io.Discard)
	}
	if err != nil {
		// Credentials and signed queries stay off the timeline.
		u, _ := url.Parse(*r.Source)
		return fmt.Errorf("%s://%s%s: %w", u.Scheme, u.Host, u.Path, err)
	}
	r.Source, r.HTTPHeaders = new("data:;base64,"+base64.StdEncoding.EncodeToString(content)), nil
	return nil
}

// trust takes in a config's certificate authorities, which its other downloads may need.
func (e *embedder) trust(section types.Ignition) error {
	for i := range section.Security.TLS.CertificateAuthorities {
		ca := &section.Security.TLS.CertificateAuthorities[i]
		if err := e.embed(ca, section.Proxy); err != nil {
			return err
		}
		if e != nil && isInline(*ca) {
			content, err := contentOf(*ca)
			if err != nil {
				return err
			}
			e.cas = append(e.cas, content)
		}
	}
	return nil
}
