package support

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vincent-petithory/dataurl"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

const (
	// minFreeTextLine spares lines such as "[Service]" and "storage:", which any log may have by chance.
	minFreeTextLine = 12
	// maxFreeTextBytes bounds the memory that the lines take. The longest texts are the ones left out.
	maxFreeTextBytes = 4 << 20
	// minSerial spares the placeholders of firmware and hypervisors, such as "0".
	minSerial = 5

	secretName = `(?i:pass(?:word|wd|phrase)|secret|token|credential|psk|(?:api|access|private|preshared|license|auth)[_-]?key)`
)

var (
	namesASecret = regexp.MustCompile(secretName)
	// secretValues have, as their first group, what free text says is a secret or the whole of a file.
	secretValues = []*regexp.Regexp{
		regexp.MustCompile(`(?:` + secretName + `[\w-]*|\binline)"?[ \t]*[=:][ \t]*` + value),
		regexp.MustCompile(`(?:--|\b)` + secretName + `[ \t]+("[^"\n]+"|'[^'\n]+'|\S*\d\S*)`),
	}
	loginInURL = regexp.MustCompile(`://([^/\s"]+)@`)
	dataURL    = regexp.MustCompile(`\bdata:[^\s",]*,[^\s"]+`)
)

// knownSecrets returns a scrubber for all that the daemon holds now. If a key cannot be read, no bundle is safe.
func (b *Bundler) knownSecrets(rack *inventory.Rack) (*scrubber, error) {
	s := newScrubber()
	s.add(b.ChartToken)
	withDropped := *rack
	withDropped.Machines = rack.MachinesWith(b.Store.Dropped())
	s.addRack(&withDropped)
	for _, m := range b.Store.Views() {
		s.addSerials(m)
		if m.BMC != nil {
			password, _ := b.Store.BMCPassword(*m.BMC) // One that cannot be read cannot have been used.
			s.add(password)
		}
	}
	keys, err := os.ReadDir(b.Store.KeyPath(""))
	err = errors.Join(err, s.addKeyFile(b.AdminTokenFile))
	for _, key := range keys {
		if !key.IsDir() {
			err = errors.Join(err, s.addKeyFile(b.Store.KeyPath(key.Name())))
		}
	}
	return s, err
}

func (s *scrubber) addKeyFile(path string) error {
	content, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case filepath.Base(path) == lifecycle.ClusterKeyFile:
		eachString(content, func(_, text string) { s.addKey(text) })
	case utf8.Valid(content):
		s.addKey(string(content))
	default:
		s.add(base64.RawStdEncoding.EncodeToString(content))
		s.add(hex.EncodeToString(content))
	}
	return nil
}

func (s *scrubber) addKey(text string) {
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "-----") {
			s.add(strings.TrimRight(line, "=\n"))
		}
	}
}

// addSerials takes what proves a machine's identity, and so would let someone enrol as it.
func (s *scrubber) addSerials(m inventory.MachineView) {
	serials := []string{m.Serial, m.Disk.Serial, m.Disk.WWN}
	if h := m.Status.Hardware; h != nil {
		serials = append(serials, h.Serial)
		for _, disk := range h.Disks {
			serials = append(serials, disk.Serial, disk.WWN)
		}
	}
	for _, serial := range serials {
		if serial = strings.TrimPrefix(serial, "0x"); len(serial) >= minSerial {
			s.add(serial)
			s.add(strings.ToLower(serial))
			s.add(strings.ToUpper(serial))
		}
	}
}

// addRack takes the logins, whichever field they are in, and the rack's free text.
func (s *scrubber) addRack(rack *inventory.Rack) {
	document, _ := json.Marshal(rack) // The store has done so before.
	eachString(document, func(name, text string) {
		if text == inventory.Masked {
			return
		}
		if name == "password" {
			s.add(text)
		} else if namesASecret.MatchString(name) {
			s.addValue(text)
		}
		s.addLogins(text)
	})
	_, texts := rack.WithoutFreeText()
	texts = collect.Sorted(collect.Filter(texts, utf8.ValidString))
	slices.SortStableFunc(texts, func(a, b string) int { return len(a) - len(b) })
	room := maxFreeTextBytes
	for _, text := range texts {
		if room -= len(text); room >= 0 {
			s.addFreeText(text)
		} else {
			s.skippedTexts++
		}
	}
}

// addLogins takes the passwords in URLs, and the values whose names call them secret.
func (s *scrubber) addLogins(text string) {
	for _, login := range matches(loginInURL, text) {
		user, password, _ := strings.Cut(text[login.start:login.end], ":")
		if password == "" {
			password = user // It is a token.
		}
		decoded, _ := url.PathUnescape(password)
		s.add(password)
		s.add(decoded)
	}
	for _, pattern := range secretValues {
		for _, found := range matches(pattern, text) {
			s.addValue(strings.Trim(text[found.start:found.end], `"',`))
		}
	}
}

// addValue leaves out what only refers to a secret, or switches one on.
func (s *scrubber) addValue(text string) {
	if len(text) >= 4 && text != "true" && text != "false" && !strings.HasPrefix(text, "/etc/") {
		s.add(text)
	}
}

// addFreeText takes each line of a snippet or a command, and each word that looks random. To take every
// word would mask the names of units and paths, without which a journal says nothing.
func (s *scrubber) addFreeText(text string) {
	if !utf8.ValidString(text) {
		return
	}
	for _, encoded := range dataURL.FindAllString(text, -1) {
		if decoded, err := dataurl.DecodeString(encoded); err == nil {
			s.addFreeText(string(decoded.Data))
		}
	}
	if unescaped := strings.NewReplacer(`\n`, "\n", `\"`, `"`).Replace(text); unescaped != text {
		text += "\n" + unescaped
	}
	s.addLogins(text)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if len(line) >= minFreeTextLine && !strings.HasPrefix(line, "-----") && !isPlainName(line) {
			s.addQuoted(line)
		}
		for run := range runs(line, minFreeTextLine, func(c byte) bool { return isAlphanumeric(c) || c == '+' || c == '-' || c == '_' }) {
			if word := line[run.start:run.end]; count(word, isDigit) > 0 && count(word, isDigit) < len(word) {
				s.addExact(word)
			}
		}
	}
}

// isPlainName is true of a line such as cozystack.metallb, which platform values are full of.
var isPlainName = regexp.MustCompile(`^[a-z-]*([./][a-z-]+)+$`).MatchString

// eachString calls visit with each string of a JSON document, and the name of the field that it is in.
func eachString(document []byte, visit func(name, text string)) {
	var walk func(string, any)
	walk = func(name string, node any) {
		switch node := node.(type) {
		case string:
			visit(name, node)
		case []any:
			for _, item := range node {
				walk(name, item)
			}
		case map[string]any:
			for name, item := range node {
				walk(name, item)
			}
		}
	}
	var root any
	_ = json.Unmarshal(document, &root) // A damaged key file gives no machine a key.
	walk("", root)
}
