package ignition

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"
)

// maxUnpackedBytes bounds the work that a small gzip file can cause.
const maxUnpackedBytes = 1 << 30

// resourcesOf yields everything that has a source, with its path.
func resourcesOf(c *types.Config) iter.Seq2[string, *types.Resource] {
	return func(yield func(string, *types.Resource) bool) {
		more := true
		each := func(r *types.Resource, path string, indexes ...any) {
			more = more && (r.Source == nil || yield(fmt.Sprintf(path, indexes...), r))
		}
		for i := range c.Ignition.Security.TLS.CertificateAuthorities {
			each(&c.Ignition.Security.TLS.CertificateAuthorities[i], "ignition.security.tls.certificateAuthorities[%d]", i)
		}
		for i := range c.Ignition.Config.Merge {
			each(&c.Ignition.Config.Merge[i], "ignition.config.merge[%d]", i)
		}
		for i := range c.Storage.Files {
			each(&c.Storage.Files[i].Contents, "storage.files[%d].contents", i)
			for j := range c.Storage.Files[i].Append {
				each(&c.Storage.Files[i].Append[j], "storage.files[%d].append[%d]", i, j)
			}
		}
		for i := range c.Storage.Luks {
			each(&c.Storage.Luks[i].KeyFile, "storage.luks[%d].keyFile", i)
		}
	}
}

func schemeOf(r types.Resource) string {
	scheme, _, _ := strings.Cut(*r.Source, ":")
	return strings.ToLower(scheme)
}

func isInline(r types.Resource) bool { return *r.Source == "" || schemeOf(r) == "data" }

func isWeb(r types.Resource) bool { return schemeOf(r) == "http" || schemeOf(r) == "https" }

// unpack writes what a resource stands for, and checks its hash.
func unpack(r types.Resource, content []byte, to io.Writer) (err error) {
	var plain io.Reader = bytes.NewReader(content)
	if r.Compression != nil && *r.Compression == "gzip" {
		if plain, err = gzip.NewReader(plain); err != nil {
			return err
		}
	}
	function, want, _ := r.Verification.HashParts()
	hash := sha512.New()
	if function == "sha256" {
		hash = sha256.New()
	}
	if want != "" {
		to = io.MultiWriter(hash, to)
	}
	if size, err := io.Copy(to, io.LimitReader(plain, maxUnpackedBytes+1)); err != nil {
		return err
	} else if size > maxUnpackedBytes {
		return fmt.Errorf("the content unpacks to more than %d MiB", maxUnpackedBytes>>20)
	}
	if got := fmt.Sprintf("%x", hash.Sum(nil)); want != "" && !strings.EqualFold(got, want) {
		return fmt.Errorf("the content's %s is %s, not the expected %s", function, got, want)
	}
	return nil
}

func unpackInline(r types.Resource, to io.Writer) error {
	decoded, err := dataurl.DecodeString(cmp.Or(*r.Source, "data:,"))
	if err != nil {
		return err
	}
	return unpack(r, decoded.Data, to)
}

// verify checks the compression and hash of a resource that is inline.
func verify(r types.Resource) error {
	if r.Verification.Hash == nil && util.NilOrEmpty(r.Compression) {
		return nil
	}
	return unpackInline(r, io.Discard)
}

// contentOf reads a resource that is inline.
func contentOf(r types.Resource) ([]byte, error) {
	var content boundedBuffer
	err := unpackInline(r, &content)
	return content, err
}

type boundedBuffer []byte

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if *b = append(*b, p...); len(*b) > maxMergedBytes {
		return 0, fmt.Errorf("the content unpacks to more than %d MiB", maxMergedBytes>>20)
	}
	return len(p), nil
}
