package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	agecrypt "filippo.io/age"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

// ageMagic begins every file in age's format.
const ageMagic = "age-encryption.org/"

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup -o FILE",
		Short: "Write the inventory and the keys to an encrypted file",
		Long: "Write the running daemon's inventory, keys, tokens, controllers' image and newest etcd snapshot to one file, encrypted with age.\n" +
			"Without a recipient it takes a passphrase: from --passphrase-file, else " + passphraseVariable + ", else the terminal.",
		Example: "  pilotlight backup -o demo.backup\n  pilotlight backup -o /mnt/safe/demo.backup --recipients-file admins.pub",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	path := flags.StringP("output", "o", "", "the file to write; an earlier backup there is replaced once the new one is whole")
	keys := flags.StringArrayP("recipient", "r", nil, "an age or SSH public key that can open it, in place of a passphrase; may be repeated")
	keyFiles := flags.StringArrayP("recipients-file", "R", nil, "a file of such keys, one to a line; may be repeated")
	passphraseFlag(cmd)
	_ = cmd.MarkFlagRequired("output")
	cmd.MarkFlagsMutuallyExclusive("passphrase-file", "recipient")
	cmd.MarkFlagsMutuallyExclusive("passphrase-file", "recipients-file")
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		if err := checkReplaceable(*path); err != nil {
			return err
		}
		recipients, err := recipientsOf(cmd, *keys, *keyFiles)
		if err != nil {
			return err
		}
		about, err := writeBackup(cmd.Context(), daemon, *path, recipients)
		if err != nil && cmd.Context().Err() != nil {
			return errors.New("interrupted; no backup was written")
		} else if err != nil {
			return err
		}
		snapshot := "no etcd snapshot"
		if about.Snapshot != "" {
			snapshot = about.Snapshot
		}
		showWarnings(cmd, about)
		_, err = fmt.Fprintln(cmd.OutOrStdout(),
			term.Printable(fmt.Sprintf("backed up the rack %s, with %s, to %s", about.Rack, snapshot, *path)))
		return err
	})
}

// checkReplaceable keeps a slip of the hand from costing a rack file or a key.
func checkReplaceable(path string) error {
	if path == "" || path == "-" {
		return errors.New("a backup is published only when it is whole, so --output must name a file")
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file; give --output the name of one", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(ageMagic))))
	if err == nil && len(start) > 0 && string(start) != ageMagic {
		return fmt.Errorf("%s is not a backup, and so is not replaced; remove it, or choose another name", path)
	}
	return err
}

func writeBackup(
	ctx context.Context, daemon *client.Client, path string, recipients []agecrypt.Recipient,
) (none inventory.Backup, err error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return none, err
	}
	defer dir.Close()
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir.Name()), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return none, err
	}
	defer func() { _ = file.Cleanup() }()
	sealed, err := agecrypt.Encrypt(file, recipients...)
	if err != nil {
		return none, err
	}
	about, err := daemon.Backup(ctx, sealed)
	if err == nil {
		err = sealed.Close()
	}
	if err == nil {
		err = file.CloseAtomicallyReplace()
	}
	if err != nil {
		return none, fmt.Errorf("no backup was written: %w", err)
	}
	_ = dir.Sync() // Some network file systems cannot, and the file is whole under either name.
	return about, nil
}

func showWarnings(cmd *cobra.Command, about inventory.Backup) {
	for _, warning := range about.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), term.Printable("warning: "+warning))
	}
}
