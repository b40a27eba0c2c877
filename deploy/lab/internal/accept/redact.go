package accept

import (
	"regexp"
	"strings"
)

const redacted = "REDACTED"

// secrets are what lies between two groups, of which the second is optional.
// The rack's keys die with it, but a proxy's password or a registry's token does not.
var secrets = []*regexp.Regexp{
	regexp.MustCompile(`(-----BEGIN [A-Z ]*PRIVATE KEY-----)(?s:.*?)(?:-----END [A-Z ]*-----|$)`),
	regexp.MustCompile(`(://)[^\s/"]+(@)`),                     // a login in a URL
	regexp.MustCompile(`(://[^\s?"]+\?)[^\s"]+`),               // a signed URL, or an Ignition ticket
	regexp.MustCompile(`()\b[a-z0-9]{6}\.[a-z0-9]{16}\b`),      // a bootstrap token
	regexp.MustCompile(`()\beyJ[\w-]+\.[\w-]+\.[\w-]+`),        // a JSON Web Token
	regexp.MustCompile(`(\b(?:Bearer|Basic) )[\w.~+/=-]{16,}`), // an Authorization header
	regexp.MustCompile(`(--certificate-key[ =])\w+`),
}

// redact removes whatever looks like a secret, and the known ones.
func redact(text string, known ...string) string {
	for _, secret := range known {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, redacted)
		}
	}
	for _, pattern := range secrets {
		text = pattern.ReplaceAllString(text, "${1}"+redacted+"${2}")
	}
	return text
}
