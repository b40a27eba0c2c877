package inventory

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
)

// BMC says how to reach a machine's management controller. Reading a rack file
// empties Password and the fields that name a file or a variable, so no [Rack]
// or [Machine] holds a password. In a group, and in a machine that has its own
// in place of its group's, Password is left as [Masked].
type BMC struct {
	Address      string `json:"address,omitempty" doc:"Required, and only for a machine. https://HOST for Redfish, with the System's path if there are several, or ipmi://HOST."`
	Username     string `json:"username,omitempty" doc:"Required, here or in a group."`
	Password     string `json:"password,omitempty" text:"verbatim" writeOnly:"true" doc:"With xxxxx, or with no password here or in a group, the stored one is kept, if all else here is unchanged."`
	PasswordFile string `json:"passwordFile,omitempty" writeOnly:"true" doc:"A file that holds the password. The API reads none."`
	PasswordEnv  string `json:"passwordEnv,omitempty" writeOnly:"true" doc:"An environment variable that holds the password. The API reads none."`
	CA           string `json:"ca,omitempty" doc:"The authorities to trust in place of the system's, in PEM."`
	CAFile       string `json:"caFile,omitempty" writeOnly:"true" doc:"A file that holds ca. The API reads none."`
	Fingerprint  string `json:"fingerprint,omitempty" doc:"The SHA-256 of the one certificate to trust."`
	Console      string `json:"console,omitempty" doc:"With Redfish, ipmi://HOST lets the serial console use this login by IPMI, where no certificate protects it."`
}

// IPMI reports whether the BMC speaks IPMI, and not Redfish.
func (b BMC) IPMI() bool { return strings.HasPrefix(b.Address, "ipmi:") }

// ConsoleAddress is where the serial console is reached by IPMI. It is empty if the rack file does not allow that.
func (b BMC) ConsoleAddress() string {
	if b.IPMI() {
		return b.Address
	}
	return b.Console
}

// Login is a hash of the fields that decide who is sent the password.
func (b BMC) Login() string {
	fields := []string{b.Address, b.Username, b.CA, b.Fingerprint}
	if b.Console != "" { // Stored passwords are found by this hash, so it must not change for the others.
		fields = append(fields, b.Console)
	}
	encoded, _ := json.Marshal(fields)
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// normalise picks one spelling, so that one BMC has one address.
func (b *BMC) normalise() {
	// As openssl, a browser or sha256sum prints it.
	fingerprint := strings.ToLower(strings.Join(strings.Fields(b.Fingerprint), ""))
	fingerprint = strings.TrimPrefix(strings.TrimPrefix(fingerprint, "sha256"), "fingerprint=")
	b.Fingerprint = strings.ReplaceAll(fingerprint, ":", "")

	b.Address, b.Console = normalAddress(b.Address), normalAddress(b.Console)
}

func normalAddress(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return address
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"https": ":443", "ipmi": ":623"}[u.Scheme])
	if u.Path = strings.TrimRight(u.Path, "/"); u.Path == "/redfish/v1" || u.Path == "/redfish/v1/Systems" {
		u.Path = ""
	}
	return u.String()
}
