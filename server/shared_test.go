package server

import (
	"strings"
	"testing"
)

func TestMachinesFollowAnEditOfTheirGroup(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	machine := func(n, login string) string {
		return `{"macs": ["52:54:00:00:09:0` + n + `"], "groups": ["g"], "bmc": {"address": "https://192.0.2.21` + n + `"` + login + `}}`
	}
	r.api("PUT", "/groups/g", `{"disk": {"serial": "S123456"}}`).want(t, 422, `"body.disk.serial"`)
	r.api("PUT", "/groups/g", `{"disk": {"kind": "ssd"}, "bmc": {"username": "root", "password": "hunter2"}}`).want(t, 200, `"password":"xxxxx"`)
	r.api("PUT", "/machines/w8", machine("8", "")).want(t, 409, "needs password")
	r.api("PUT", "/machines/w8", machine("8", `, "password": "hunter2"`)).want(t, 200, `"disk":{"kind":"ssd"}`, `"username":"root"`)
	r.api("PUT", "/machines/w9", machine("9", `, "password": "its own"`)).want(t, 200)
	r.api("PUT", "/machines/w8", machine("8", "")).want(t, 200)
	for _, path := range []string{"/machines/w8", "/machines/w9", "/groups/g", "/rack"} {
		read := r.api("GET", path, "")
		again := r.api("PUT", path, read.body).want(t, 200)
		if again.header.Get("ETag") != read.header.Get("ETag") || strings.Contains(read.body, "hunter2") {
			t.Errorf("%s shows a password, or putting it back changed it: %s", path, read.body)
		}
	}

	r.api("PUT", "/groups/g", `{"bmc": {"username": "other"}}`).want(t, 409, "needs password")
	r.api("PUT", "/groups/g", `{"disk": {"kind": "nvme"}, "bmc": {"username": "root", "password": "hunter3"}}`).want(t, 200)
	r.api("GET", "/machines/w8", "").want(t, 200, `"disk":{"kind":"nvme"}`)
	rack := r.api("GET", "/rack", "").body
	r.api("PUT", "/rack", strings.Replace(rack, "nvme", "hdd", 1)).want(t, 200)
	r.api("GET", "/machines/w9", "").want(t, 200, `"disk":{"kind":"hdd"}`)

	// Giving the passwords that should be stored by now is no change.
	rack = strings.Replace(strings.Replace(r.api("GET", "/rack", "").body, "xxxxx", "hunter3", 1), "xxxxx", "its own", 1)
	r.api("PUT", "/rack?dryRun=true", rack).want(t, 200, `"changes":[]`)
}
