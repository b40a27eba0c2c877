package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/client"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// answerLog takes the next request for a log, and sends the chunks that it is given until it is told to stop.
func (m *testMachine) answerLog(ctx context.Context, chunks iter.Seq[protocol.LogChunk]) <-chan inventory.LogQuery {
	asked := make(chan inventory.LogQuery, 1)
	go func() {
		var request protocol.LogRequest
		defer func() { asked <- request.Query }()
		response, err := (&http.Client{Transport: m.transport()}).Get("https://" + m.config.Appliance.String() + protocol.LogRequestPath)
		if err != nil || errors.Join(json.NewDecoder(response.Body).Decode(&request), response.Body.Close()) != nil {
			return
		}
		for chunk := range chunks {
			var receipt protocol.LogReceipt
			if chunk.ID = request.ID; m.post(ctx, protocol.LogChunkPath, chunk, &receipt) != nil || receipt.Stop || chunk.Last {
				return
			}
		}
	}()
	return asked
}

func repeating(chunk protocol.LogChunk) iter.Seq[protocol.LogChunk] {
	return func(yield func(protocol.LogChunk) bool) {
		for yield(chunk) {
			continue
		}
	}
}

func TestALogIsReadThroughTheAgent(t *testing.T) {
	if !isolated(t) {
		return
	}
	r, ctx := newRack(t), t.Context()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	r.opts.Log = slog.New(slog.NewTextHandler(io.MultiWriter(log, t.Output()), nil))
	wantLogged := func(pattern string) {
		t.Helper()
		if text, _ := os.ReadFile(log.Name()); !regexp.MustCompile(pattern).Match(text) {
			t.Errorf("the log lacks %s", pattern)
		}
	}
	w1 := r.start().bootLive("w1", used("A"))
	w1.expectWait(inventory.PhaseWaiting, "--erase")
	r.api("GET", "/machines/w1/logs", "").want(t, 409, "earlier release")
	r.api("GET", "/machines/cp1/logs", "").want(t, 409, "none is enrolled")
	r.api("GET", "/machines/absent/logs", "").want(t, 404)
	r.api("GET", "/machines/w1/logs?unit=a+b", "").want(t, 422, "not the name of a systemd unit")
	wantLogged(`token=admin .*/machines/absent/logs status=404`)
	r.fetch("GET", "https://192.0.2.1:8443"+protocol.LogRequestPath, "").want(t, 403)
	must(t, w1.post(ctx, protocol.NextPath, protocol.Report{Live: true, ServesLogs: true, Shown: "unknown"}, new(protocol.Step)))

	last := func(text, failure string) <-chan inventory.LogQuery {
		return w1.answerLog(ctx, repeating(protocol.LogChunk{Text: []byte(text), Last: true, Error: failure}))
	}
	last("", "")
	r.api("GET", "/machines/w1/logs?unit=kublet", "").want(t, 404, "no entries for the unit kublet")
	last("", "")
	if got := r.api("GET", "/machines/w1/logs?unit=kubelet&since=1m", "").want(t, 200); got.header.Get("Content-Type") != "text/plain; charset=utf-8" {
		t.Errorf("got %+v", got)
	}
	last("", "journalctl failed")
	r.api("GET", "/machines/w1/logs", "").want(t, 502, "journalctl failed")

	read := func(query inventory.LogQuery) (all string, err error) {
		for line, err := range r.Logs(ctx, "w1", query) {
			if err != nil {
				return all, err
			}
			all += line + "|"
		}
		return all, nil
	}
	for _, query := range []inventory.LogQuery{{}, {Unit: "a@b", Since: "2026-05-17T16:30:00+02:00"}, {Kernel: true, Lines: new(0), Boot: new(0), Follow: true}} {
		asked := last("one\ntwo\n", "")
		if got, err := read(query); got != "one|two|" || err != nil || !reflect.DeepEqual(<-asked, query) {
			t.Errorf("%+v: got %q and %v, or the agent was asked for something else", query, got, err)
		}
	}
	last("one\ntw", "journalctl\ncrashed")
	got, err := read(inventory.LogQuery{})
	if wantError(t, err, "cut short: journalctl crashed"); got != "one|tw|" {
		t.Errorf("got %q", got)
	}
	open := func(token string) io.ReadCloser {
		request, _ := http.NewRequest(http.MethodGet, r.url+wire.Prefix+"/machines/w1/logs?follow=true", nil)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := r.http.Do(request)
		must(t, err)
		t.Cleanup(func() { response.Body.Close() })
		return response.Body
	}
	last("one\n", "journalctl crashed")
	if text, err := io.ReadAll(open(r.token)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a log that was cut short reads as %q and %v", text, err)
	}

	// A revocation ends a stream that is being read, and one that is blocked.
	secret, err := r.MakeToken(ctx, "oncall", inventory.Admin)
	must(t, err)
	oncall, err := client.New(client.Options{DataDir: r.opts.DataDir, Token: secret})
	must(t, err)
	blocked := w1.answerLog(ctx, repeating(protocol.LogChunk{Text: []byte(strings.Repeat("x", protocol.MaxLogChunkBytes))}))
	open(secret)
	wantLogged(`a log is being read.* token=oncall .*/machines/w1/logs\?follow=true`)
	w1.answerLog(ctx, repeating(protocol.LogChunk{Text: []byte("line\n")}))
	for _, err = range oncall.Logs(ctx, "w1", inventory.LogQuery{Follow: true}) {
		_ = r.RevokeToken(ctx, "oncall")
	}
	wantError(t, err, "cut short")
	<-blocked
}
