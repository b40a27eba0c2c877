package main

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	xterm "golang.org/x/term"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/server/client"
)

func supportBundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "support-bundle [MACHINES]",
		Short: "Write the rack's state and logs to one archive, with its secrets masked",
		Long: "Write a .tar.gz of the rack, every machine's status and timeline, the daemon's recent log, the cluster's state, " +
			"and the journals of the chosen machines: by default the control planes, etcd and up to ten stuck machines. " +
			"A part that cannot be had is named and left out. Pilotlight's passwords, tokens and keys are masked. " +
			"Names, addresses and what your own programs log are not, so read it before you share it.",
		Example: "  pilotlight support-bundle\n" +
			"  pilotlight support-bundle w1 w2 --since 2h -o w1-w2.tar.gz\n" +
			"  pilotlight support-bundle --all -o - | age -R support.pub > rack.tar.gz.age",
	}
	var request inventory.SupportRequest
	path := cmd.Flags().StringP("output", "o", "", "the file to write, or - for standard output (default pilotlight-support-TIME.tar.gz)")
	cmd.Flags().StringVar(&request.Since, "since", inventory.DefaultSupportSince,
		`journals and Events from this long ago, or from this time, such as "2026-05-17 14:30" in UTC`)
	chosen := selectionFlags(cmd)
	cmd.ValidArgsFunction = machineNames(machineCheck(checkListed).passes)
	return withClient(cmd, func(daemon *client.Client, names []string) error {
		if err := cmp.Or(chosen.parse(cmd, names), inventory.LogQuery{Since: request.Since}.Validate()); err != nil {
			return err
		}
		if chosen.all || chosen.narrows() {
			machines, err := chosen.choose(cmd, daemon, checkListed)
			if err != nil {
				return err
			}
			request.Machines = namesOf(machines)
		}
		path := cmp.Or(*path, inventory.SupportBundleName(time.Now())+".tar.gz")
		var index inventory.SupportIndex
		err := writeSupportBundle(cmd, path, func(out io.Writer) (err error) {
			index, err = daemon.SupportBundle(cmd.Context(), out, request)
			return err
		})
		if err != nil && cmd.Context().Err() != nil {
			return errors.New("interrupted; no support bundle was written")
		} else if err != nil {
			return fmt.Errorf("no support bundle was written: %w", err)
		}
		showSupportIndex(cmd.ErrOrStderr(), index, len(request.Machines) == 0)
		if path == "-" {
			return nil
		}
		return printResult(cmd, "wrote %s", path)
	})
}

func writeSupportBundle(cmd *cobra.Command, path string, fill func(io.Writer) error) error {
	if path != "-" {
		if err := checkIsSupportBundle(path); err != nil {
			return err
		}
		return fileutil.Replace(path, 0o600, func(file *os.File) error { return fill(file) })
	}
	if file, ok := cmd.OutOrStdout().(*os.File); ok && xterm.IsTerminal(int(file.Fd())) {
		return errors.New("standard output is a terminal; redirect it, or give --output a file name")
	}
	if err := makeOutputPrivate(cmd); err != nil {
		return err
	}
	return fill(cmd.OutOrStdout())
}

// checkIsSupportBundle refuses a path that holds anything else, so that a typo cannot overwrite a rack file or a key.
func checkIsSupportBundle(path string) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file; give --output a file name, or - for standard output", path)
	case info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if zipped, err := gzip.NewReader(file); err != nil || zipped.Comment != inventory.SupportComment {
		return fmt.Errorf("%s is not a support bundle, and so is not replaced; remove it, or choose another name", path)
	}
	return nil
}

func showSupportIndex(out io.Writer, index inventory.SupportIndex, byDefault bool) {
	if byDefault {
		term.Linef(out, "No machine was chosen, so journals were asked of the control planes, etcd and the stuck machines: %s",
			cmp.Or(strings.Join(index.Machines, ", "), "there are none"))
	}
	for _, part := range index.Parts {
		switch {
		case part.Error != "" && part.Bytes == 0:
			term.Linef(out, "warning: %s is missing: %s", part.Name, part.Error)
		case part.Error != "":
			term.Linef(out, "warning: %s is incomplete: %s", part.Name, part.Error)
		case part.Truncated:
			term.Linef(out, "note: %s was cut to its limit", part.Name)
		}
	}
	term.Linef(out, "Names, addresses and what your own programs log are not masked; read the bundle before you share it.")
}
