package blobs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pilotlight/pilotlight/boot/download"
)

// MaxBytes bounds one file.
const MaxBytes = 16 << 30

// Download stores a file from a server, if it passes verify. What has arrived is
// kept at [Store.PartialPath], so neither a cut nor a restart loses it.
func (s *Store) Download(ctx context.Context, client download.Client, from download.Source, verify Verifier) (Blob, error) {
	client.RequireSpace = s.RequireSpace
	stored, err, _ := s.downloads.Do(from.URL, func() (any, error) {
		var b Blob
		file, err := os.OpenFile(s.PartialPath(from.URL), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return b, err
		}
		defer file.Close()
		err = client.ToFile(ctx, from, file, MaxBytes, func() (err error) {
			b, err = s.moveIn(file, verify)
			return err
		})
		if info, statErr := file.Stat(); statErr == nil && info.Size() == 0 {
			os.Remove(file.Name())
		}
		return b, s.ExplainDiskFull(err)
	})
	return stored.(Blob), err
}

// PartialPath is where the unfinished download of a URL is kept.
func (s *Store) PartialPath(url string) string {
	return filepath.Join(s.PartialDir(), fmt.Sprintf("%x", sha256.Sum256([]byte(url))))
}
