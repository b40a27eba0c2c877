package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/server/internal/wire"
)

func TestSystemdHearsOfReadinessLifeAndTheEnd(t *testing.T) {
	dir := t.TempDir()
	socket := "@" + dir
	manager, err := net.ListenPacket("unixgram", socket)
	must(t, err)
	defer manager.Close()
	must(t, manager.SetReadDeadline(time.Now().Add(time.Minute)))
	t.Setenv("NOTIFY_SOCKET", socket)
	t.Setenv("WATCHDOG_USEC", "40000")
	next := func() string {
		message := make([]byte, 100)
		n, _, err := manager.ReadFrom(message)
		must(t, err)
		return string(message[:n])
	}

	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- Run(ctx, Options{DataDir: dir, Listen: "127.0.0.1:0", Offline: true, Log: slog.New(slog.DiscardHandler)})
	}()
	defer func() { stop(); must(t, <-ended) }()

	if got := next(); got != "READY=1" {
		t.Fatalf("first heard %q", got)
	}
	url, err := os.ReadFile(filepath.Join(dir, wire.URLFile))
	must(t, err)
	response, err := http.Get(strings.TrimSpace(string(url)) + "/healthz")
	must(t, err)
	response.Body.Close()
	if got := next() + " " + next(); got != "WATCHDOG=1 WATCHDOG=1" {
		t.Errorf("then heard %q", got)
	}
	stop()
	for got := next(); got != "STOPPING=1"; got = next() {
		if got != "WATCHDOG=1" {
			t.Errorf("at the end heard %q", got)
		}
	}
}
