package agent

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/logs"
	"github.com/pilotlight/pilotlight/server/machineapi"
)

// servingLogs returns an agent whose loop has stopped after one turn, as during a long step. Its journalctl is the script.
func servingLogs(t *testing.T, script string) (*agent, *machineapi.API) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "journalctl"), []byte("#!/bin/sh\n"+script), 0o700))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	a, api := installedLongAgo(t)
	a.report.ServesLogs = true
	must(t, os.MkdirAll(filepath.Dir(a.Path(inventory.AgentConfigPath)), 0o700))
	must(t, a.turnAtOnce(t.Context()))
	var running sync.WaitGroup
	running.Go(func() { a.logs.run(t.Context()) })
	t.Cleanup(running.Wait)
	return a, api
}

type writerFunc func([]byte) error

func (f writerFunc) Write(text []byte) (int, error) { return len(text), f(text) }

func TestALogArrivesWholeAcrossAReissue(t *testing.T) {
	a, api := servingLogs(t, "exec seq 200000")
	want, err := exec.Command("seq", "200000").Output()
	must(t, err)
	var got bytes.Buffer
	before := a.logs.appliance.Load()
	must(t, api.Logs.Copy(t.Context(), writerFunc(func(text []byte) error {
		if got.Write(text); a.appliance == nil {
			return a.turnAtOnce(t.Context())
		}
		return nil
	}), "w1", inventory.LogQuery{}))
	if !bytes.Equal(got.Bytes(), want) || a.logs.appliance.Load() == before {
		t.Errorf("got %d of %d bytes; the client is still the old one: %t", got.Len(), len(want), a.logs.appliance.Load() == before)
	}
}

func TestJournalctlEndsWithItsStream(t *testing.T) {
	errGone := errors.New("gone")
	revoke := func(api *machineapi.API) error {
		return api.Store.Amend("w1", func(state *lifecycle.State) error { state.AgentKey = "another"; return nil })
	}
	for name, c := range map[string]struct {
		program string
		end     func(*machineapi.API) error
		want    error
	}{
		"the reader of a quiet log goes": {"sleep 600", func(*machineapi.API) error { return errGone }, errGone},
		"the reader of a busy log goes":  {"yes", func(*machineapi.API) error { return errGone }, errGone},
		"the key is revoked":             {"yes", revoke, logs.ErrNoAgent},
	} {
		t.Run(name, func(t *testing.T) {
			_, api := servingLogs(t, "echo $$; exec "+c.program)
			var pid int
			err := api.Logs.Copy(t.Context(), writerFunc(func(text []byte) (err error) {
				if len(text) == 0 {
					return nil
				}
				first, _, _ := strings.Cut(string(text), "\n")
				pid, err = strconv.Atoi(first)
				must(t, err)
				return c.end(api)
			}), "w1", inventory.LogQuery{Follow: true})
			if !errors.Is(err, c.want) {
				t.Fatalf("got %v", err)
			}
			for deadline := time.Now().Add(time.Minute); syscall.Kill(pid, 0) == nil; time.Sleep(10 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatal("journalctl still runs")
				}
			}
		})
	}
}

func TestAFailureOfJournalctlReachesTheReader(t *testing.T) {
	_, api := servingLogs(t, "yes noise | head -n 100000 >&2; echo No such boot >&2; exit 1")
	err := api.Logs.Copy(t.Context(), io.Discard, "w1", inventory.LogQuery{})
	if err == nil || !strings.HasPrefix(err.Error(), "journalctl: exit status 1: No such boot") {
		t.Errorf("got %v", err)
	}
}

func TestJournalctlsArguments(t *testing.T) {
	program, missing := exec.LookPath("journalctl")
	for want, query := range map[string]inventory.LogQuery{
		"--lines=200":                     {},
		"--lines=200 --unit=--rotate":     {Unit: "--rotate"},
		"--since=@6400 --lines=all":       {Since: "1h"},
		"--since=@0 --lines=all":          {Since: "1900-01-01"},
		"--since=@86400 --lines=5":        {Since: "1970-01-02T02:00:00+02:00", Lines: new(5)},
		"--lines=200 --dmesg --boot=-1":   {Kernel: true, Boot: new(-1)},
		"--lines=0 --boot=0 --follow":     {Lines: new(0), Boot: new(0), Follow: true},
		`--lines=200 --unit=a\x2db.mount`: {Unit: `a\x2db.mount`},
	} {
		args, err := journalctlArgs(query, time.Unix(10_000, 0))
		if _, got, _ := strings.Cut(strings.Join(args, " "), "--output=short-iso "); err != nil || got != want {
			t.Errorf("got %q and %v, want %q", args, err, want)
		}
		if missing == nil { // It parses each option in turn, and stops at the last.
			if output, err := exec.Command(program, append(args, "--version")...).CombinedOutput(); err != nil {
				t.Errorf("journalctl refuses %q: %s", args, output)
			}
		}
	}
	for _, query := range []inventory.LogQuery{
		{Unit: "a b"}, {Unit: "*"}, {Unit: "/dev/sda"}, {Unit: "a\n"}, {Unit: "a", Kernel: true}, {Since: "-1h"}, {Since: "soon"},
		{Lines: new(-1)}, {Lines: new(inventory.MaxLogLines + 1)}, {Boot: new(1)}, {Boot: new(-1), Follow: true},
	} {
		if args, err := journalctlArgs(query, time.Now()); err == nil {
			t.Errorf("%+v gives %q", query, args)
		}
	}
}

// answering is a daemon that gives every call the same answer at once.
type answering struct{ status, calls int }

func (a *answering) RoundTrip(*http.Request) (*http.Response, error) {
	a.calls++
	return (&httptest.ResponseRecorder{Code: a.status, Body: bytes.NewBufferString("{}")}).Result(), nil
}

func TestPollsForLogsAreSpacedWhateverTheAnswer(t *testing.T) {
	for status, most := range map[int]int{http.StatusNotFound: 11, http.StatusForbidden: 80, http.StatusOK: 601} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
			defer cancel()
			daemon, s := &answering{status: status}, new(logServer)
			s.appliance.Store(&client{"https://appliance.invalid", &http.Client{Transport: daemon}})
			if s.run(ctx); daemon.calls > most || daemon.calls < most/2 {
				t.Errorf("%d calls were answered with %d in ten minutes", daemon.calls, status)
			}
		})
	}
}
