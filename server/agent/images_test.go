package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// flakyStore lacks the image "late" until it is mended.
type flakyStore struct{ mended atomic.Bool }

func (s *flakyStore) Pull(_ context.Context, image string) error {
	if image == "late" && !s.mended.Load() {
		return errors.New("not found")
	}
	return nil
}

func (s *flakyStore) PrepareRestore(ctx context.Context, image string) error {
	return s.Pull(ctx, image)
}

func TestAFailedPullIsReportedUntilItSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(flakyStore)
		p := newPuller(store, slog.New(slog.DiscardHandler))
		go p.run(t.Context())
		expect := func(want string) {
			t.Helper()
			time.Sleep(repullAfter + time.Second)
			if got := fmt.Sprint(p.failures()); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		p.want(protocol.ConfigureStep{Images: []string{"late", "there"}, EtcdutlImage: "late"})
		expect("[{late not found}]not found")
		p.want(protocol.ConfigureStep{Images: []string{"there"}})
		expect("[]")
		p.want(protocol.ConfigureStep{Images: []string{"late"}})
		expect("[{late not found}]")
		store.mended.Store(true)
		expect("[]")
	})
}
