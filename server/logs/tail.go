package logs

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
)

// recentLogBytes is how much of its own log the daemon keeps in memory.
const recentLogBytes = 1 << 20

// A Tail keeps the last Limit bytes that are written to it. It is safe for concurrent use.
type Tail struct {
	Limit int

	mu    sync.Mutex
	text  []byte
	lines int
}

func (t *Tail) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, text...)
	t.lines += bytes.Count(text, []byte("\n"))
	if len(t.text) > t.Limit+t.Limit/2 {
		// One more byte than the limit shows that some are lost, and whether the rest begins a line.
		t.text = append(t.text[:0], t.text[len(t.text)-t.Limit-1:]...)
	}
	return len(text), nil
}

// Text returns what is kept, from the start of a line, and whether anything came before that.
func (t *Tail) Text() (text string, truncated bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.text) <= t.Limit {
		return string(t.text), false
	}
	_, lines, _ := bytes.Cut(t.text[len(t.text)-t.Limit-1:], []byte("\n"))
	return string(lines), true
}

// Lines counts all that have been written, kept or not.
func (t *Tail) Lines() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lines
}

// KeepRecent returns a logger that logs as log does, and also keeps its latest lines.
func KeepRecent(log *slog.Logger) (*slog.Logger, *Tail) {
	recent := &Tail{Limit: recentLogBytes}
	return slog.New(teeHandler{log.Handler(), slog.NewTextHandler(recent, nil)}), recent
}

// A teeHandler differs from [slog.MultiHandler] in that Handle ignores the level, which the audit log relies on.
type teeHandler struct {
	slog.Handler
	second slog.Handler
}

func (h teeHandler) Handle(ctx context.Context, record slog.Record) error {
	_ = h.second.Handle(ctx, record.Clone()) // A Tail never fails.
	return h.Handler.Handle(ctx, record)
}

func (h teeHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	second := h.second.WithAttrs(attrs) // First, since the other handler may keep and change the slice.
	return teeHandler{h.Handler.WithAttrs(attrs), second}
}

func (h teeHandler) WithGroup(name string) slog.Handler {
	return teeHandler{h.Handler.WithGroup(name), h.second.WithGroup(name)}
}
