package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/merge"
	"github.com/pilotlight/pilotlight/server"
)

// intoFlag adds --into, --dry-run and --overwrite. It sets cmd.PreRunE.
func intoFlag(cmd *cobra.Command) *string {
	path := cmd.Flags().String("into", "", "merge the machines into this rack file, and keep its comments and order")
	dryRun := cmd.Flags().Bool("dry-run", false, "with --into, say what would change, and write nothing")
	overwrite := cmd.Flags().Bool("overwrite", false, "with --into, take the found value where the file has another")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("into") {
			if *dryRun || *overwrite {
				return errors.New("--dry-run and --overwrite need --into FILE")
			}
			return nil
		}
		info, err := os.Stat(*path)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("--into: %q does not exist; `pilotlight init` writes a rack file", *path)
		} else if err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("--into: %s is not a regular file", *path)
		}
		return err
	}
	return path
}

// mergeInto merges found, which is all or part of a rack file, into the file at path.
// With Inventory, it also names the file's machines that the source lacks.
func mergeInto(cmd *cobra.Command, path string, found []byte, options merge.Options) error {
	dryRun, _ := cmd.Flags().GetBool("dry-run")
	options.Overwrite, _ = cmd.Flags().GetBool("overwrite")
	options.Checks = server.RackChecks
	text, err := fileutil.ReadAtMost(path, inventory.MaxRackBytes+1)
	if err != nil {
		return err
	} else if len(text) > inventory.MaxRackBytes {
		return fmt.Errorf("%s: a rack file may be at most %d MiB", path, inventory.MaxRackBytes>>20)
	}
	result, err := merge.Into(path, text, found, options)
	outcome := "Wrote %s."
	switch {
	case err != nil:
	case bytes.Equal(result.Text, text):
		outcome = "%s is unchanged."
	case dryRun:
		outcome = "This was a dry run, so %s is unchanged."
	default:
		err = rewrite(path, result.Text)
	}
	if err != nil {
		return fmt.Errorf("%s is unchanged: %w", path, err)
	}
	describeMerge(cmd.OutOrStdout(), result, options)
	return printResult(cmd, outcome, path)
}

// rewrite replaces the file that path leads to, and keeps its mode and owner.
func rewrite(path string, text []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	// A rename would replace even a file that the user may not write.
	old, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer old.Close()
	info, err := old.Stat()
	if err != nil {
		return err
	}
	return fileutil.Replace(path, info.Mode().Perm(), func(file *os.File) error {
		if owner, ok := info.Sys().(*syscall.Stat_t); ok && file.Chown(int(owner.Uid), int(owner.Gid)) != nil {
			_ = file.Chown(-1, int(owner.Gid)) // Only root may give a file away.
		}
		_, err := file.Write(text)
		return err
	})
}

func describeMerge(out io.Writer, r *merge.Result, options merge.Options) {
	if len(r.Added) > 0 {
		term.Linef(out, "Added %d machine(s): %s", len(r.Added), someOf(r.Added))
	}
	if len(r.Sections) > 0 {
		term.Linef(out, "Added %s", strings.Join(r.Sections, ", "))
	}
	for _, f := range r.Filled {
		term.Linef(out, "%s, matched by %s: filled in %s", f.Machine, f.By, strings.Join(f.Fields, ", "))
	}
	overwritable := 0
	for _, d := range r.Differences {
		switch ours := cmp.Or(d.Ours, "nothing"); {
		case d.Overwritten:
			term.Linef(out, "%s: %s: changed %s to %s", d.Owner, d.Field, ours, d.Theirs)
		case d.Fixed != "":
			term.Linef(out, "%s: %s: the file has %s, and the source %s; %s", d.Owner, d.Field, ours, d.Theirs, d.Fixed)
		default:
			term.Linef(out, "%s: %s: the file has %s, and the source %s", d.Owner, d.Field, ours, d.Theirs)
			overwritable++
		}
	}
	if overwritable > 0 {
		term.Linef(out, "Kept the file's value in %d field(s); --overwrite takes the source's.", overwritable)
	}
	if len(r.Unchanged) > 0 {
		term.Linef(out, "%d machine(s) are in the file already.", len(r.Unchanged))
	}
	if options.Inventory && len(r.Missing) > 0 {
		term.Linef(out, "Not in the source, and left in the file: %s", strings.Join(r.Missing, ", "))
	}
	if len(r.Gaps) > 0 {
		term.Linef(out, "Still to fill in:")
		showProblems(out, r.Gaps.Capped())
	}
}
