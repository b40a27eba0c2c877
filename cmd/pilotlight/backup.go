package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/agefile"
	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup -o FILE",
		Short: "Write the inventory and the keys to an encrypted file",
		Long: "Encrypt the running daemon's inventory, keys, tokens, controllers' image and newest etcd snapshot to one file, with age. " +
			"Without a recipient it takes a passphrase: from --passphrase-file, else " + passphraseVariable + ", else the terminal.",
		Example: "  pilotlight backup -o demo.backup\n  pilotlight backup -o /mnt/safe/demo.backup --recipients-file admins.pub",
	}
	flags := cmd.Flags()
	path := flags.StringP("output", "o", "", "the file to write; an earlier backup there is replaced once the new one is whole")
	keys := flags.StringArrayP("recipient", "r", nil, "an age or SSH public key to encrypt to, in place of a passphrase; may be repeated")
	keyFiles := flags.StringArrayP("recipients-file", "R", nil, "a file of such keys, one to a line; may be repeated")
	passphrase := passphraseFlag(cmd)
	_ = cmd.MarkFlagRequired("output")
	cmd.MarkFlagsMutuallyExclusive("passphrase-file", "recipient")
	cmd.MarkFlagsMutuallyExclusive("passphrase-file", "recipients-file")
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		if err := agefile.CheckReplaceable(*path); err != nil {
			return err
		}
		recipients, err := agefile.Recipients(*keys, *keyFiles, passphrase)
		if err != nil {
			return err
		}
		var about inventory.Backup
		err = agefile.Write(*path, recipients, func(out io.Writer) (err error) {
			about, err = daemon.Backup(cmd.Context(), out)
			return err
		})
		if err != nil && cmd.Context().Err() != nil {
			return errors.New("interrupted; no backup was written")
		} else if err != nil {
			return fmt.Errorf("no backup was written: %w", err)
		}
		showWarnings(cmd, about)
		return printResult(cmd, "backed up the rack %s, with %s, to %s", about.Rack, cmp.Or(about.Snapshot, "no etcd snapshot"), *path)
	})
}

func showWarnings(cmd *cobra.Command, about inventory.Backup) {
	for _, warning := range about.Warnings {
		term.Linef(cmd.ErrOrStderr(), "warning: %s", warning)
	}
}
