package butane

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"strings"
	"sync"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// blob is a string that may hold any bytes, through YAML's !!binary.
type blob string

type resourceSugar struct {
	Inline *blob   `json:"inline"`
	Local  *string `json:"local"`
	to     *types.Resource
}

func (s *resourceSugar) expand(t *translator, at *origin) {
	const oneSource = `only one of "source", "inline" and "local" may be set; remove the others`
	var content []byte
	var ok bool
	switch {
	case s.to.Source != nil && (s.Inline != nil || s.Local != nil):
		t.errorf(at.child("source"), oneSource)
		return
	case s.Inline != nil:
		at.adopt("source", at.child("inline"))
		if content, ok = []byte(*s.Inline), s.Local == nil; !ok {
			t.errorf(at.child("inline"), oneSource)
		}
	case s.Local != nil:
		content, ok = t.read(*s.Local, at.adopt("source", at.child("local")))
	case !at.child("inline").refused && !at.child("local").refused:
		return
	}
	if !ok {
		// A unique stand-in keeps Ignition from adding that the source is missing or repeated.
		s.to.Source = new("data:," + dataurl.EscapeString(at.path))
		return
	}
	if strings.HasPrefix(at.path, "ignition.config.") && util.NilOrEmpty(s.to.Compression) {
		t.spend(yamldoc.Size{Values: yamldoc.SizeOfJSON(content).Values}, at.child("source"))
		t.embeddings = append(t.embeddings, func() { t.validateEmbedded(content, at.child("source")) })
	}
	t.embed(content, s.to)
}

// embed has a resource's source set to the shortest data URL for content. The
// resource may be copied before that is done, so it is done through its pointers.
func (t *translator) embed(content []byte, to *types.Resource) {
	cameCompressed := util.NotEmpty(to.Compression)
	if !cameCompressed {
		// Left unset, the compression would be inherited when configs are merged.
		to.Compression = new("")
	}
	to.Source = new(plainPrefix)
	source, compression := to.Source, to.Compression
	t.embeddings = append(t.embeddings, func() {
		escaped := len(plainPrefix) + escapedLen(content)
		shortest := min(escaped, lenInBase64(content))
		const gzipOverhead = 18 // Header and trailer.
		if !cameCompressed && len(content) > gzipOverhead {
			if packed := compress(content); lenInBase64(packed)+len("gzip") < shortest {
				*source, *compression = inBase64(packed), "gzip"
				return
			}
		}
		if escaped == shortest {
			*source = plainPrefix + dataurl.Escape(content)
		} else {
			*source = inBase64(content)
		}
	})
}

const plainPrefix, base64Prefix = "data:,", "data:;base64,"

func inBase64(b []byte) string { return base64Prefix + base64.StdEncoding.EncodeToString(b) }

func lenInBase64(b []byte) int { return len(base64Prefix) + base64.StdEncoding.EncodedLen(len(b)) }

// escapedLen spares building a URL that may be three times the content, only to drop it.
func escapedLen(content []byte) (length int) {
	for _, b := range content {
		length += escapedLens[b]
	}
	return length
}

var escapedLens = func() (lengths [256]int) {
	for b := range lengths {
		lengths[b] = len(dataurl.Escape([]byte{byte(b)}))
	}
	return lengths
}()

// zippers are reused, since each one takes a megabyte.
var zippers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func compress(content []byte) []byte {
	zipper := zippers.Get().(*gzip.Writer)
	defer zippers.Put(zipper)
	var packed bytes.Buffer
	zipper.Reset(&packed)
	_, _ = zipper.Write(content) // A buffer takes every write.
	_ = zipper.Close()
	return packed.Bytes()
}
