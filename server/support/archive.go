package support

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"path"
	"slices"
	"sync"

	"github.com/pilotlight/pilotlight/inventory"
)

// An archive scrubs all that is added to it, so no part can forget to. It is safe for concurrent use.
type archive struct {
	scrub *scrubber
	// abort is called if the reader has gone.
	abort context.CancelCauseFunc

	mu       sync.Mutex
	index    inventory.SupportIndex
	buffered *bufio.Writer
	zipped   *gzip.Writer
	files    *tar.Writer
}

func newArchive(out io.Writer, index inventory.SupportIndex, scrub *scrubber, abort context.CancelCauseFunc) *archive {
	buffered := bufio.NewWriterSize(out, 64<<10)
	zipped := gzip.NewWriter(buffered)
	zipped.Comment = inventory.SupportComment
	return &archive{scrub: scrub, abort: abort, index: index, buffered: buffered, zipped: zipped, files: tar.NewWriter(zipped)}
}

// addText adds a log, or what there is of one that has failed.
func (a *archive) addText(name, text string, truncated bool, failure error) {
	a.addScrubbed(name, []byte(a.scrub.text(text)), truncated, failure)
}

func (a *archive) addJSON(name string, value any, truncated bool, failure error) {
	document, err := json.MarshalIndent(value, "", "  ")
	a.addScrubbed(name, a.scrub.json(append(document, '\n')), truncated, cmp.Or(failure, err))
}

func (a *archive) addFailure(name string, failure error) { a.addScrubbed(name, nil, false, failure) }

func (a *archive) addScrubbed(name string, content []byte, truncated bool, failure error) {
	part := inventory.SupportPart{Name: name, Bytes: len(content), Truncated: truncated}
	if failure != nil {
		part.Error = a.scrub.text(failure.Error())
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.index.Parts = append(a.index.Parts, part)
	if failure != nil && len(content) == 0 {
		return
	}
	if err := a.write(name, content); err != nil {
		a.abort(err)
	}
}

func (a *archive) write(name string, content []byte) error {
	name = path.Join(inventory.SupportBundleName(a.index.Created), name)
	if err := a.files.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content)), ModTime: a.index.Created}); err != nil {
		return err
	}
	_, err := a.files.Write(content)
	return err
}

// close writes the index, once every part has been added.
func (a *archive) close() error {
	slices.SortFunc(a.index.Parts, func(a, b inventory.SupportPart) int { return cmp.Compare(a.Name, b.Name) })
	index, err := json.MarshalIndent(a.index, "", "  ")
	return cmp.Or(err, a.write(inventory.SupportIndexFile, append(index, '\n')), a.files.Close(), a.zipped.Close(), a.buffered.Flush())
}
