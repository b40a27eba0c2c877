package ignition

import (
	"fmt"
	"slices"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/vcontext/report"

	"github.com/pilotlight/pilotlight/ignition/internal/butane"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// snippetsLimit is for all of a rack's snippets together, since they are in memory
// together. A file counts once for each snippet that includes it.
var snippetsLimit = yamldoc.Size{Values: 300_000, Bytes: 48 << 20}

// maxInlineUnpackedBytes is what all their compressed contents may unpack to, which is done to check them.
const maxInlineUnpackedBytes = 256 << 20

// budget adds up what a rack's snippets cost.
type budget struct {
	size     yamldoc.Size
	unpacked int
}

// addUnpacked adds what is known only once a snippet has been loaded.
func (b *budget) addUnpacked(s *snippet) {
	if s.merged.Excess(butane.Limit) == "" {
		b.size = b.size.Plus(s.merged)
	} else {
		b.size = b.size.Plus(butane.Limit)
	}
	for _, r := range resourcesOf(&s.Config) {
		if isInline(*r) && util.NotEmpty(r.Compression) && b.check() == nil {
			_ = unpackInline(*r, b) // Bad contents are reported with the clashes.
		}
	}
}

// Write counts unpacked bytes, and fails once they are too many.
func (b *budget) Write(p []byte) (int, error) {
	b.unpacked += len(p)
	return len(p), b.check()
}

func (b *budget) check() error {
	if excess := b.size.Excess(snippetsLimit); excess != "" {
		return fmt.Errorf("the rack's snippets, with what they include, have %s together; "+
			"share one snippet through a group, or serve large files over HTTP", excess)
	}
	if b.unpacked > maxInlineUnpackedBytes {
		return fmt.Errorf("the contents of the rack's snippets unpack to more than %d MiB together; serve large files over HTTP",
			maxInlineUnpackedBytes>>20)
	}
	return nil
}

// firstEntries words a report of Ignition's, which may have an entry for every value.
func firstEntries(found report.Report) string {
	const most = 10
	if len(found.Entries) <= most {
		return found.String()
	}
	first := slices.IndexFunc(found.Entries, func(e report.Entry) bool { return e.Kind.IsFatal() })
	found.Entries = found.Entries[max(first, 0):]
	found.Entries = found.Entries[:min(len(found.Entries), most)]
	return found.String() + "(more were left out)"
}
