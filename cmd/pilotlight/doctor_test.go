package main

import "testing"

// No case names a real interface, which would be probed.
func TestDoctor(t *testing.T) {
	dir := "--data-dir=" + t.TempDir()
	expect(t, 0, `^warn +rack +not known.*\nwarn +interface +not checked.*\n\w+ +clock .*\n\w+ +disk .*\nwarn +assets .*\n$`, "doctor", dir)
	expect(t, 1, `(?s)fail +interface +this host has no interface "absent0".*pilotlight: 1 check\(s\) failed`,
		"doctor", dir, "--interface=absent0")
	expect(t, 1, `(?s)"failures": 1,.*"name": "interface",\s+"result": "fail"`, "doctor", dir, "--interface=absent0", "-o", "json")
	expect(t, 1, `absent.yaml: no such file`, "doctor", dir, "--rack=absent.yaml")
	expect(t, 1, `^pilotlight: .*give --interface\n$`, "doctor", dir, "--settings=kea")
}
