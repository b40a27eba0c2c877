package logs

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestATailKeepsWholeLinesWithinItsLimit(t *testing.T) {
	tail := &Tail{Limit: 10}
	for i := range 100 {
		fmt.Fprintf(tail, "%03d\n", i)
		want := fmt.Sprintf("%03d\n%03d\n", i-1, i)
		if text, truncated := tail.Text(); i > 0 && text != want || truncated != (i > 1) || len(tail.text) > 15 {
			t.Fatalf("after line %d it has %q, truncated %v, in %d bytes", i, text, truncated, len(tail.text))
		}
	}
}

func TestTheRecentLogHasWhatIsLoggedAndAudited(t *testing.T) {
	var out strings.Builder
	log, recent := KeepRecent(slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelWarn})))
	log.Info("hidden")
	log.With("a", 1).WithGroup("g").Warn("shown", "b", 2)
	_ = log.Handler().Handle(t.Context(), slog.NewRecord(time.Now(), slog.LevelInfo, "audited", 0))
	if text, _ := recent.Text(); text != out.String() || strings.Count(text, "\n") != 2 || !strings.Contains(text, "audited") {
		t.Errorf("kept:\n%s\nlogged:\n%s", text, &out)
	}
}
