package main

import (
	"io"
	"testing"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/termtest"
)

func TestANewPassphraseIsAskedForTwice(t *testing.T) {
	t.Setenv(passphraseVariable, "")
	for typed, want := range map[string]string{
		"secret\nsecret\n": "secret", "secret\nsecrte\n": "the passphrases differ", "\n": "the passphrase is empty",
	} {
		master, slave, err := termtest.Open(80, 24)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.WriteString(master, typed); err != nil {
			t.Fatal(err)
		}
		cmd := &cobra.Command{}
		passphrase := passphraseFlag(cmd)
		cmd.SetContext(t.Context())
		cmd.SetIn(slave)
		cmd.SetErr(io.Discard)
		if got, err := passphrase("First: ", "Again: "); got != want && (err == nil || err.Error() != want) {
			t.Errorf("%q: got %q and %v, want %q", typed, got, err, want)
		}
		slave.Close()
		master.Close()
	}
}
