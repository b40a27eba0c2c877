package main

import (
	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

func leasesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "leases",
		Short:   "List the pools' addresses that are in use",
		Long:    "List the pools' addresses that are in use. A listed machine keeps its address permanently.",
		Example: "  pilotlight leases\n  pilotlight leases -o json",
	}
	return withList(cmd, (*client.Client).Leases, listLayout[inventory.LeaseView]{
		header:  []string{"ADDRESS", "HOLDER", "EXPIRES"},
		ifEmpty: "No address is leased.",
		row: func(t *term.Table, lease inventory.LeaseView) {
			expires := "never"
			if !lease.Expires.IsZero() {
				expires = t.When(lease.Expires)
			}
			t.Row(lease.Address.String(), lease.Holder, expires)
		},
	})
}
