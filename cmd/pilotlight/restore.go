package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	agecrypt "filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a new appliance's data directory from a backup",
		Long: "Verify a backup and unpack it, all or nothing, into a data directory that holds no database and no keys. It needs no daemon.\n" +
			"The daemon that is started afterwards takes over the running rack, and reinstalls nothing.\n" +
			"A passphrase, the backup's or an SSH key's, comes from --passphrase-file, else " + passphraseVariable + ", else the terminal.",
		Example: "  pilotlight restore demo.backup\n  pilotlight restore demo.backup --identity ~/.ssh/id_ed25519",
		Args:    cobra.ExactArgs(1),
	}
	dataDir := cmd.Flags().String("data-dir", server.DefaultDataDir, "the data directory to fill")
	keyFiles := cmd.Flags().StringArrayP("identity", "i", nil, "a file with a recipient's private key, age or SSH; may be repeated")
	passphraseFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		defer context.AfterFunc(cmd.Context(), func() { file.Close() })()
		archive, err := unseal(cmd, file, *keyFiles)
		var about inventory.Backup
		if err == nil {
			err = actAsOwnerOf(*dataDir)
		}
		if err == nil {
			about, err = server.Restore(archive, *dataDir)
		}
		if err != nil && cmd.Context().Err() != nil {
			return errors.New("interrupted; run it again")
		} else if err != nil {
			return err
		}
		showWarnings(cmd, about)
		showRestored(cmd.OutOrStdout(), about, *dataDir)
		return nil
	}
	return cmd
}

// unseal returns the archive in an encrypted file. Damage further in shows when that is read.
func unseal(cmd *cobra.Command, file *os.File, keyFiles []string) (io.Reader, error) {
	sealed := bufio.NewReader(file)
	if start, err := sealed.Peek(len(ageMagic)); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if string(start) != ageMagic {
		return nil, fmt.Errorf("%s is not a file that `pilotlight backup` wrote", file.Name())
	}
	identities, err := identitiesOf(cmd, keyFiles)
	if err != nil {
		return nil, err
	}
	archive, err := agecrypt.Decrypt(sealed, identities...)
	mismatch, locked := errors.AsType[*agecrypt.NoIdentityMatchError](err)
	_, unasked := errors.AsType[keyError](err)
	switch {
	case err == nil || unasked:
		return archive, err
	case !locked:
		return nil, fmt.Errorf("%s is damaged or cut short: %w", file.Name(), err)
	case slices.Contains(mismatch.StanzaTypes, scryptStanza):
		return nil, fmt.Errorf("the passphrase does not open %s", file.Name())
	case len(keyFiles) == 0:
		return nil, fmt.Errorf("%s is encrypted to public keys; give the private half of one with --identity", file.Name())
	}
	return nil, fmt.Errorf("%s is not encrypted to any key in %s", file.Name(), strings.Join(keyFiles, " or "))
}

func showRestored(out io.Writer, about inventory.Backup, dataDir string) {
	say := func(format string, args ...any) { fmt.Fprintln(out, term.Printable(fmt.Sprintf(format, args...))) }
	say("restored the rack %s into %s, as pilotlight %s had it at %s", about.Rack, dataDir, about.Version, about.Taken.Format(time.RFC3339))
	if about.Snapshot != "" {
		say("its etcd snapshot is %s, which a running cluster does not need", filepath.Join(dataDir, about.Snapshot))
	}
	address := "the old appliance's address"
	if about.Address.IsValid() {
		address = about.Address.String() + ", " + address
	}
	say("Next:")
	say("  1. Keep the old appliance off.")
	say("  2. Give this host %s. Installed machines call no other.", address)
	say("  3. Start the daemon with its old flags, which for the service go in /etc/default/pilotlight.")
	say("     It fetches the assets again, unless you import a bundle.")
	say("  4. If the rack file has changed since the backup, apply it.")
}
