//go:build !race

// The race detector's own memory would count against the cap.

package server_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/server"
)

const (
	memoryCap = 512 << 20
	// inputVariable names the file that a child of the test is to read.
	inputVariable = "PILOTLIGHT_TEST_INPUT"

	rackHead = "apiVersion: pilotlight/v1\nkind: Rack\nname: big\nos: {version: 4593.2.5}\n" +
		"network: {subnets: [{cidr: 172.16.0.0/16, pool: 172.16.1.1-172.16.250.1}]}\n"
	clusterHead = rackHead + "machines: [{name: cp, macs: 02:00:00:00:00:01, address: 172.16.0.1, roles: control-plane}]\n" +
		"kubernetes:\n  version: 1.35.12\n"
	butaneHead   = "variant: flatcar\nversion: 1.1.0\n"
	ignitionHead = `{"ignition": {"version": "3.4.0"`
	leftOut      = "left out"
	accepted     = "accepted"
)

// A largeInput is read as a rack file, as Butane or by import, as its file's name says.
type largeInput struct {
	file string
	text func() string
	want string
}

var largeInputs = []largeInput{
	{"aliased-bad-taints.yaml", func() string { return aliasedTaints(1000) }, "more than 400000 values"},
	{"fewer-aliased-bad-taints.yaml", func() string { return aliasedTaints(390) }, leftOut},
	{"long-list.yaml", func() string { return rackHead + "images: [" + fill("a,", 8<<20) + "]" }, "more than 400000 values"},
	{"long-json-list.yaml", func() string { return `{"images": [` + fill("1,", 47<<20) + "1]}" }, "more than 400000 values"},
	{"empty-pairs.yaml", func() string { return strings.Repeat("?\n", 499_000) + "a: {" + fill("a,", 46<<20) }, "the text has more than"},
	{"comments.yaml", func() string { return rackHead + "images:\n" + fill("#\n\n #\n", 47<<20) }, "lines"},
	{"documents.yaml", func() string { return fill("---\n", 3<<20) }, "lines"},
	{"late-syntax-error.yaml", func() string { return rackHead + "hostname: " + fill("a", 47<<20) + "\n]" }, "invalid YAML"},
	{"long-name.yaml", func() string { return `name: "` + fill(`\0`, 47<<20) + `"` }, "must be a host name"},
	{"long-key.yaml", func() string { return "? " + fill("a", 1<<20) + "\n: 1" }, "keys"},
	{"long-paths.yaml", func() string {
		return rackHead + "platform: {values: {" + fill("a", 900) + ": [" + fill("a,", 700_000) + "]}}"
	}, "keys"},
	{"null-machines.yaml", func() string { return rackHead + "machines: [" + fill("~,", 790_000) + "]" }, "at most 20000"},
	{"same-subnets.yaml", func() string { return "network: {subnets: [" + strings.Repeat("{cidr: 10.0.0.0/8},", 1000) + "]}" }, leftOut},
	{"unknown-groups.yaml", func() string {
		return rackHead + "groups: {" + numbered("group-%d: {},", 10_000) + "}\n" + machines(20_000, "groups: gruppe-1")
	}, "likewise for 19999 more"},
	{"inherited-interfaces.yaml", func() string {
		return rackHead + "interfaces: {" + numbered("i%d: {},", 1000) + "}\n" + machines(20_000, "")
	}, "inherit"},
	{"long-patch.yaml", func() string { return clusterHead + "  patches: {etcd.yaml: '[" + fill("a,", 8<<20) + "]'}" }, "kubernetes: has more than 1 MiB"},
	{"repeated-keys-in-a-policy.yaml", func() string { return clusterHead + "  audit: {policy: '{" + fill("a,", 9000) + "}'}" }, "twice"},
	{"long-platform-values.yaml", func() string {
		return clusterHead + "platform: {values: {metallb: {addresses: [" + fill("a,", 700_000) + "]}}}"
	}, "platform.values"},
	{"long-platform-patch.yaml", func() string {
		return clusterHead + "platform: {values: {components: {securitygroup-controller: {patches: [{patch: '[" + fill("a,",
			1_000_000) + "]'}]}}}}"
	}, "values"},
	{"many-swelling-snippets.yaml", func() string {
		snippet := butaneHead + "passwd: {users: [{name: u%d, groups: &g [" + fill("a,",
			400) + "]}" + strings.Repeat(", {name: v, groups: *g}", 200) + "]}"
		return rackHead + "butane:\n" + numbered("- "+fmt.Sprintf("%q", snippet)+"\n", 1000)
	}, "together"},
	{"one-file-included-often.yaml", func() string {
		return rackHead + noiseFile(8<<20) + "butane:\n" +
			numbered("- "+fmt.Sprintf("%q", butaneHead+"storage: {files: [{path: /srv/%d, contents: {local: noise}}]}")+"\n", 1000)
	}, "together"},
	{"long-ignition-list.yaml", func() string {
		return withIgnition(ignitionHead + `}, "storage": {"files": [` + fill("{},", 8<<20) + `{}]}}`)
	}, "values"},
	{"bad-ignition-files.yaml", func() string {
		return withIgnition(ignitionHead + `}, "storage": {"files": [` + strings.Repeat("{},", 19_999) + `{}]}}`)
	}, leftOut},
	{"merged-ignition-list.yaml", func() string {
		return withIgnition(ignitionHead + `, "config": {"merge": [` + gzipped(ignitionHead+`}, "storage": {"files": [`+fill("{},", 20<<20)+`{}]}}`) + `]}}}`)
	}, "values"},
	{"gzip-bombs.yaml", func() string {
		return withIgnition(ignitionHead + `}, "storage": {"files": [{"path": "/srv/a", "append": [` +
			strings.Repeat(gzipped(fill("0", 32<<20))+",", 200) + `{"source": "data:,"}]}]}}`)
	}, "unpack"},

	{"long-list.bu", func() string { return butaneHead + "a: [" + fill("a,", 8<<20-100) + "]" }, "values"},
	{"bad-users.bu", func() string { return butaneHead + "passwd: {users: [" + strings.Repeat("a,", 99_000) + "]}" }, leftOut},
	{"overlapping-partitions.bu", func() string {
		return butaneHead + "storage: {disks: [{device: /dev/sdb, partitions: [" + strings.Repeat("{},", 50_000) + "]}]}"
	}, "too many"},

	{"commas.csv", func() string { return "name,mac\n" + fill(",", 15<<20) }, "larger than"},
	{"fewer-commas.csv", func() string { return "name,mac\n" + fill(",", 4<<20-100) }, "cells"},
	{"empty-rows.csv", func() string { return "name,mac" + fill("\n", 4<<20-100) + "a" }, "lines"},
	{"wide-rows.csv", func() string { return fill(fill("a,", 32_000)+"\n", 4<<20) }, "no header row"},
	{"taints.csv", func() string {
		return "name,mac,taints\n" + fill("a,02:00:00:00:00:01,"+fill("a;", 1000)+"\n", 4<<20-100)
	}, "values"},
	{"bad-macs.csv", func() string { return "name,mac\n" + fill("a,"+fill("x;", 200)+"\n", 390_000) }, leftOut},
	{"dnsmasq.csv", func() string { return fill("dhcp-host="+fill("x:,", 3000)+"\n", 4<<20) }, "values"},
	{"furyctl.csv", func() string {
		return "kind: Immutable\nspec: {infrastructure: {nodes: [" + fill("a,", 4<<20-100) + "]}}"
	}, "values"},

	{"most-machines.yaml", func() string { return rackHead + machines(20_000, "roles: [worker], labels: {a: b, c: d}") }, accepted},
	{"most-inherited.yaml", func() string {
		return rackHead + "taints: [" + numbered("{key: k%d, effect: NoSchedule},", 150) + "]\nlabels: {" + numbered("l%d: a,", 300) + "}\n" +
			machines(1000, "labels: {a: b}")
	}, accepted},
	{"largest-files.yaml", func() string {
		return rackHead + noiseFile(16<<20) + machines(40, "") +
			fmt.Sprintf("butane: %q", butaneHead+"storage: {files: [{path: /srv/a, contents: {local: noise}}]}")
	}, accepted},
	{"most-included.yaml", func() string {
		return rackHead + noiseFile(15<<20) + machines(40, "") + "butane:\n" +
			numbered("- "+fmt.Sprintf("%q", butaneHead+"storage: {files: [{path: /srv/%d, contents: {local: noise}}]}")+"\n", 3)
	}, accepted},
	{"text-with-many-commas.yaml", func() string {
		return rackHead + "files:\n  a:\n    text: |\n" + fill("      "+fill("a,", 60)+"\n", 16<<20)
	}, accepted},
	{"most-files.bu", func() string {
		return butaneHead + "storage:\n  files:\n" + numbered("  - {path: /srv/%d, mode: 0644, contents: {inline: a}}\n", 10_000)
	}, accepted},
	{"most-machines.csv", func() string {
		return "name,mac,ip,role,disk serial\n" + each(10_000, func(i int) string {
			return fmt.Sprintf("m%d,%s,10.0.%d.%d/16,worker,S%[1]d\n", i, mac(i), 1+i/250, 1+i%250)
		})
	}, accepted},
}

func TestLargeInputsFitUnderAMemoryCap(t *testing.T) {
	if path := os.Getenv(inputVariable); path != "" {
		limitMemory(t)
		fmt.Println(verdictOn(path))
		return
	}
	for _, input := range largeInputs {
		t.Run(input.file, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), input.file)
			if err := os.WriteFile(path, []byte(input.text()), 0o600); err != nil {
				t.Fatal(err)
			}
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestLargeInputsFitUnderAMemoryCap$")
			child.Env = append(os.Environ(), inputVariable+"="+path)
			output, err := child.CombinedOutput()
			verdict := strings.ReplaceAll(string(output), path, "FILE")
			if err != nil || !strings.Contains(verdict, input.want) {
				t.Errorf("%v: got %.300s, want %q", err, verdict, input.want)
			} else if lines := strings.Count(verdict, "\n"); lines > 110 || len(verdict) > 1<<20 {
				t.Errorf("the answer has %d lines and %d bytes", lines, len(verdict))
			}
		})
	}
}

// limitMemory counts from the address space that the Go runtime has reserved by now.
func limitMemory(t *testing.T) {
	self, err := procfs.Self()
	if err != nil {
		t.Fatal(err)
	}
	stat, err := self.Stat()
	limit := uint64(stat.VirtualMemory()) + memoryCap - 64<<20 // One arena of the heap is reserved already.
	if err = errors.Join(err, syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit})); err != nil {
		t.Fatal(err)
	}
}

func verdictOn(path string) string {
	var err error
	switch filepath.Ext(path) {
	case ".yaml":
		_, err = server.ReadRackFile(path)
	case ".bu":
		text, _ := os.ReadFile(path)
		if _, problems := ignition.Translate(path, text, ""); len(problems) > 0 {
			err = problems
		}
	default:
		source, _ := os.Open(path)
		defer source.Close()
		_, err = rackfile.Import(path, source, "", server.RackChecks...)
	}
	if err != nil {
		return err.Error()
	}
	return accepted
}

func fill(piece string, size int) string { return strings.Repeat(piece, size/len(piece)) }

func each(n int, piece func(int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(piece(i))
	}
	return text.String()
}

func numbered(format string, n int) string {
	return each(n, func(i int) string { return fmt.Sprintf(format, i) })
}

func mac(i int) string { return fmt.Sprintf("02:00:00:01:%02x:%02x", i>>8, i&255) }

func machines(n int, fields string) string {
	return "machines:\n" + each(n, func(i int) string { return fmt.Sprintf("- {name: m%d, macs: '%s', %s}\n", i, mac(i), fields) })
}

func aliasedTaints(groups int) string {
	return rackHead + "taints: &t [" + strings.Repeat("{},", 1000) + "]\ngroups:\n" + numbered("  g%d: {taints: *t}\n", groups)
}

func noiseFile(size int) string {
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return "files: {noise: {base64: " + base64.StdEncoding.EncodeToString(noise) + "}}\n"
}

func withIgnition(config string) string {
	return rackHead + machines(1, "") + "ignition: '" + config + "'"
}

func gzipped(text string) string {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = zipper.Write([]byte(text))
	_ = zipper.Close()
	return `{"compression": "gzip", "source": "data:;base64,` + base64.StdEncoding.EncodeToString(packed.Bytes()) + `"}`
}
