package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestLogsArePrefixedAndCarryNoEscapes(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("/api/v1/machines/{name}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name": %q}`, r.PathValue("name"))
	})
	routes.HandleFunc("/api/v1/machines/{name}/logs", func(w http.ResponseWriter, r *http.Request) {
		switch r.PathValue("name") {
		case "off":
			http.Error(w, `{"detail": "no agent\u001b[2J answers"}`, http.StatusConflict)
		case "quiet":
		default:
			fmt.Fprintf(w, "a\x1b[2Jb\rc\u009bd\x9be\n?%s\n", r.URL.RawQuery)
		}
	})
	daemon := httptest.NewServer(routes)
	defer daemon.Close()
	t.Setenv("PILOTLIGHT_URL", daemon.URL)
	t.Setenv("PILOTLIGHT_TOKEN", "any")
	dir := "--data-dir=" + t.TempDir()

	expect(t, 0, `^a \[2Jb c d\x{FFFD}e\n\?\n$`, "logs", "w1", dir)
	expect(t, 0, `\?boot=-1&kernel=true&lines=0&since=1h\n`, "logs", "w1", "-k", "--boot", "-1", "-n", "0", "--since", "1h", dir)
	expect(t, 1, `^w1    a.*\nw1    \?\noff: no agent \[2J answers\nquiet: no entries match\ncp1   a.*\ncp1   \?\npilotlight: 1 of 4`,
		"logs", "w1", "off", "quiet", "cp1", dir)
	expect(t, 0, `cp1 \?follow=true&unit=etcd\n`, "logs", "w1", "cp1", "-fu", "etcd", dir)
	expect(t, 1, `--unit is empty`, "logs", "w1", "-u", "", dir)
	expect(t, 1, `neither a duration`, "logs", "w1", "--since", "yesterday", dir)
}
