package butane

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/coreos/ignition/v2/config/v3_4"
)

func FuzzTranslate(f *testing.F) {
	for _, name := range corpus(f) {
		f.Add(must(os.ReadFile(name)))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got := Translate(text, corpusFiles)
		if again := Translate(text, corpusFiles); !bytes.Equal(got.JSON, again.JSON) || !slices.Equal(got.Findings, again.Findings) {
			t.Fatalf("two runs differ: %+v and %+v", got.Findings, again.Findings)
		}
		if slices.ContainsFunc(got.Findings, func(f Finding) bool { return !f.Warning }) != (got.JSON == nil) {
			t.Fatalf("%q comes with %+v", got.JSON, got.Findings)
		}
		if got.JSON == nil {
			return
		}
		if _, report, err := v3_4.ParseCompatibleVersion(got.JSON); err != nil {
			t.Fatalf("Ignition refuses %s: %v\n%s", got.JSON, err, report)
		}
	})
}

func TestContentsSurvive(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{
		"a", "word", " ", "\n", "\r\n", "\t", "\x00", "%", "%41", "+", ",", ";", "#", "?", "<&>", `"`, `\`, "é", "\u2028", "\ufeff", "🔥",
	}
	for range 200 {
		var text strings.Builder
		binary := make([]byte, random.IntN(1<<random.IntN(10)))
		for i := range binary {
			text.WriteString(pieces[random.IntN(len(pieces))])
			binary[i] = byte(random.Uint32())
		}
		got := Translate(fmt.Appendf(nil, v11+`passwd: {users: [{name: a, gecos: %+q}]}
storage: {files: [{path: /a, append: [{inline: %+[1]q}, {inline: !!binary %q}, {local: b}]}]}`,
			text.String(), base64.StdEncoding.EncodeToString(binary)), fsFiles{fstest.MapFS{"b": {Data: binary}}})

		config, _, err := v3_4.Parse(got.JSON)
		if err != nil {
			t.Fatalf("%v: %+v", err, got.Findings)
		}
		if gecos := *config.Passwd.Users[0].Gecos; gecos != text.String() {
			t.Fatalf("%q became %q", text.String(), gecos)
		}
		for i, want := range [][]byte{[]byte(text.String()), binary, binary} {
			resource := config.Storage.Files[0].Append[i]
			if content := unpack(*resource.Source, *resource.Compression); !bytes.Equal(content, want) {
				t.Fatalf("%q became %q", want, content)
			}
		}
	}
}
