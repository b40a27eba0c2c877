package rackfile

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	bmcSecret = "hunter2"
	bmcLogin  = "address: 'https://192.0.2.211', username: admin"
)

// onW1 is the edit to the example that gives w1 a BMC.
func onW1(bmc string) []string {
	return []string{"address: 192.0.2.21\n", "address: 192.0.2.21\n    bmc: " + bmc + "\n"}
}

// readWith reads the example with a BMC, beside a file that is called "file".
func readWith(t *testing.T, bmc, content string) (*inventory.RackFile, error) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "file"), []byte(content), 0o600))
	return RulesWith(nil).Parse(filepath.Join(dir, "rack.yaml"), []byte(example(t, onW1(bmc)...)))
}

func TestEachFaultOfABMC(t *testing.T) {
	t.Setenv("BMC_PASSWORD", bmcSecret)
	at := func(address string) string { return fmt.Sprintf("{address: %q, username: admin}", address) }
	with := func(fields string) string { return "{" + bmcLogin + ", " + fields + "}" }
	for bmc, want := range map[string]string{
		at(""):                                "bmc.address: must be https://HOST",
		at("192.0.2.211"):                     "bmc.address: must be https://HOST",
		at("https://bmc?p=hunter2"):           "bmc.address: must be https://HOST",
		at("http://bmc"):                      "in the clear",
		at("https://admin:hunter2@bmc"):       "must not hold a user name or password",
		at("ipmi://bmc/1"):                    "takes no path",
		at("https://bmc/login.html"):          "no path but a System's",
		at("ipmi://192.0.2.999"):              "no host's IP address",
		at("ipmi://bmc:0"):                    "has the port 0",
		"admin:hunter2@bmc":                   "bmc: must be a set of",
		"{address: 'ipmi://bmc'}":             "bmc.username: is required",
		with("password: a,hunter2"):           "bmc: has an unknown field",
		with("password:hunter2"):              "bmc: has an unknown field",
		with("insecure: true"):                "bmc: has an unknown field",
		with("password: *hunter2"):            "must be in quotes",
		with("password: !hunter2 "):           "bmc.password: is empty",
		with("password: [hunter2]"):           "must be a single value",
		with(`password: "hunter2\0"`):         "control character",
		with("passwordEnv: hunter2"):          "empty or not set",
		with("passwordFile: hunter2"):         "cannot be read: no such file",
		with("passwordFile: ."):               "not a regular file",
		with("passwordFile: file"):            "has several lines",
		with("caFile: file"):                  "holds no certificate",
		with("ca: ca.pem"):                    "caFile the path",
		with("fingerprint: abcd"):             "64 hex digits",
		with("password: a, passwordEnv: BMC"): "passwordEnv: cannot be used with password",

		"{address: 'ipmi://bmc', username: admin, password: hunter2hunter2hunter2}": "20 bytes",
		"{address: 'ipmi://bmc', username: administrator-of-all}":                   "16 bytes",
		"{address: 'ipmi://bmc', username: admin, fingerprint: ab}":                 "has no certificates",
		"{address: 'ipmi://bmc', username: 'admin:hunter2'}":                        "colon",

		with("console: 'https://bmc'"):                                  "bmc.console: must be ipmi://HOST",
		with("console: 'ipmi://admin:hunter2@bmc'"):                     "bmc.console: must not hold a user name",
		with("console: 'ipmi://bmc', password: hunter2hunter2hunter2"):  "20 bytes",
		"{address: 'ipmi://bmc', username: admin, console: 'ipmi://b'}": "only for a Redfish BMC",
	} {
		_, err := readWith(t, bmc, "admin\nhunter2\n")
		if problems := problemsOf(t, err); problems.Errors() != 1 || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), bmcSecret) {
			t.Errorf("%s: got %v, want only %q", bmc, err, want)
		}
	}

	twice := append(onW1(at("https://BMC:443/redfish/v1/")), "name: w2\n", "name: w2\n    bmc: "+at("https://bmc")+"\n")
	_, err := Parse([]byte(example(t, twice...)))
	wantError(t, err, "https://bmc is already used by machine w1 (bmc.address)")
}

func TestTheDaemonReadsNothingForACaller(t *testing.T) {
	t.Setenv("BMC_PASSWORD", bmcSecret)
	path := filepath.Join(t.TempDir(), "password")
	must(t, os.WriteFile(path, []byte(bmcSecret), 0o600))
	for _, field := range []string{"passwordEnv: BMC_PASSWORD", "passwordFile: " + path, "caFile: " + path} {
		bmc := "{" + bmcLogin + ", " + field + "}"
		_, err := Parse([]byte(example(t, onW1(bmc)...)))
		wantError(t, err, "the daemon reads no file or variable")
	}
}

func TestPasswordsAsPeopleSaveThem(t *testing.T) {
	t.Setenv("BMC_PASSWORD", bmcSecret+"\r")
	for _, c := range []struct{ field, content, want string }{
		{"password: hunter2", "", bmcSecret},
		{"password: ' hunter2 '", "", " hunter2 "},
		{"password: 0123", "", "0123"},
		{"passwordEnv: BMC_PASSWORD", "", bmcSecret},
		{"passwordFile: file", "hunter2", bmcSecret},
		{"passwordFile: file", "\ufeffhunter2\r\n  \r\n", bmcSecret},
		{"passwordFile: file", "\xff\xfep\x00\xe4\x00\r\x00\n\x00", "pä"},
	} {
		file, err := readWith(t, "{"+bmcLogin+", "+c.field+"}", c.content)
		must(t, err)
		if got := file.WithPasswords().Machines[1].BMC.Password; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
		if got := *file.Rack.Machines[1].BMC; got != (inventory.BMC{Address: "https://192.0.2.211", Username: "admin"}) {
			t.Errorf("%+v: the rack holds %+v", c, got)
		}
	}
	_, err := readWith(t, "{"+bmcLogin+", passwordFile: file}", "hunter2 \r\n")
	wantError(t, err, "white space around the password")
}

func TestCertificatesAsPeopleGiveThem(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("key")}))
	file, err := readWith(t, "{"+bmcLogin+", caFile: file}", "\ufeff"+strings.ReplaceAll(certificate+key, "\n", "\r\n"))
	must(t, err)
	if got := file.Rack.Machines[1].BMC; got.CA != certificate || got.CAFile != "" {
		t.Errorf("got %+v", got)
	}
	for _, spelling := range []string{"sha256 Fingerprint=AB" + strings.Repeat(":AB", 31), "sha256:" + strings.Repeat("ab", 32),
		strings.Repeat("AB ", 32)} {
		file, err := readWith(t, "{"+bmcLogin+", fingerprint: '"+spelling+"'}", "")
		must(t, err)
		if got := file.Rack.Machines[1].BMC.Fingerprint; got != strings.Repeat("ab", 32) {
			t.Errorf("%s: got %s", spelling, got)
		}
	}
}
