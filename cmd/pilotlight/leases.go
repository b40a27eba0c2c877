package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/server/client"
)

func leasesCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "leases",
		Short:   "List the pools' addresses that are in use",
		Long:    "List the pools' addresses that are in use. A listed machine keeps its address for good.",
		Example: "  pilotlight leases\n  pilotlight leases -o json",
		Args:    cobra.NoArgs,
	}
	formatFlag(cmd, &format)
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		leases, err := daemon.Leases(cmd.Context())
		if err != nil {
			return err
		}
		return show(cmd, format, listOf(leases), func(t *term.Table) {
			if len(leases) == 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "No address is leased.")
				return
			}
			t.Header("ADDRESS", "HOLDER", "EXPIRES")
			for _, lease := range leases {
				expires := "never"
				if !lease.Expires.IsZero() {
					expires = t.When(lease.Expires)
				}
				t.Row(lease.Address.String(), lease.Holder, expires)
			}
		})
	})
}
