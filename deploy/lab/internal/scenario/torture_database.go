package scenario

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// badDatabasesAreRefused needs a stopped daemon, and puts its database back.
func badDatabasesAreRefused(ctx context.Context, r *rack.Rack) error {
	path := filepath.Join(r.DataDir(), "inventory.db")
	sound, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	const restore = "run `pilotlight restore`"
	for _, c := range []struct {
		name    string
		content []byte
		wayOut  string
	}{
		{"emptied", nil, restore},
		{"cut short", sound[:64<<10], restore},
		{"with one wrong letter in a record's name", bytes.ReplaceAll(sound, []byte("bmc-passwords"), []byte("bmc-passwordz")), restore},
		{"with zeros for all but its first pages", append(bytes.Clone(sound[:8<<10]), make([]byte, len(sound)-8<<10)...), restore},
		{"of the next format", bytes.ReplaceAll(sound, []byte("format2"), []byte("format3")), "run the release that wrote it"},
	} {
		if err := os.WriteFile(path, c.content, 0o600); err != nil {
			return err
		}
		err := failsWith(c.wayOut)(r.Standalone(ctx, "serve", "--data-dir", r.DataDir()))
		if after, _ := os.ReadFile(path); !bytes.Equal(after, c.content) {
			err = errors.Join(err, errors.New("it has been changed"))
		}
		if err != nil {
			return fmt.Errorf("a database %s: %w", c.name, err)
		}
	}
	return os.WriteFile(path, sound, 0o600)
}
