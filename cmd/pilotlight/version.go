package main

import (
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
)

// stamp is set by the Makefile.
var stamp string

func version() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  pilotlight version\n  pilotlight version -o json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			build := struct {
				Version string `json:"version"`
			}{version()}
			return show(cmd, build, func(t *term.Table) { t.Row("pilotlight " + build.Version) })
		},
	}
	formatFlag(cmd)
	return cmd
}
