package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/agefile"
	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/host"
	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/backup"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a new appliance's data directory from a backup",
		Long: "Verify a backup and unpack it, all or nothing, into a data directory with no database and no keys. It needs no daemon. " +
			"The daemon that is started afterwards takes over the running rack, and reinstalls nothing. " +
			"A passphrase, the backup's or an SSH key's, comes from --passphrase-file, else " + passphraseVariable + ", else the terminal.",
		Example: "  pilotlight restore demo.backup\n  pilotlight restore demo.backup --identity ~/.ssh/id_ed25519",
		Args:    cobra.ExactArgs(1),
	}
	dataDir := cmd.Flags().String("data-dir", inventory.DefaultDataDir, "the data directory to fill")
	keyFiles := cmd.Flags().StringArrayP("identity", "i", nil, "a file with a recipient's private key, age or SSH; may be repeated")
	passphrase := passphraseFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		defer context.AfterFunc(cmd.Context(), func() { file.Close() })()
		archive, err := agefile.Decrypt(file, *keyFiles, passphrase)
		var about inventory.Backup
		if err == nil {
			err = host.ActAsOwnerOf(*dataDir)
		}
		if err == nil {
			about, err = backup.Restore(archive, *dataDir)
		}
		if err != nil && cmd.Context().Err() != nil {
			return errors.New("interrupted; run the restore again")
		} else if err != nil {
			return err
		}
		showWarnings(cmd, about)
		showRestored(cmd.OutOrStdout(), about, *dataDir)
		return nil
	}
	return cmd
}

func showRestored(out io.Writer, about inventory.Backup, dataDir string) {
	term.Linef(out, "restored the rack %s into %s, as pilotlight %s had it at %s",
		about.Rack, dataDir, about.Version, about.Taken.Format(time.RFC3339))
	if about.Snapshot != "" {
		term.Linef(out, "its etcd snapshot is %s, which a running cluster does not need", filepath.Join(dataDir, about.Snapshot))
	}
	address := "the old appliance's address"
	if about.Address.IsValid() {
		address = about.Address.String() + ", " + address
	}
	term.Linef(out, "Next:")
	term.Linef(out, "  1. Keep the old appliance off.")
	term.Linef(out, "  2. Give this host %s. Installed machines call only that address.", address)
	term.Linef(out, "  3. Start the daemon with its old flags, which for the service go in /etc/default/pilotlight.")
	term.Linef(out, "     It fetches the assets again, unless you import a bundle.")
	term.Linef(out, "  4. If the rack file has changed since the backup, apply it.")
}
