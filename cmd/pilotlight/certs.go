package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

func certsCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "certs",
		Short:   "List every certificate, with its expiry and its renewal",
		Long:    "List the authorities, and each machine's certificates as its agent last reported them. The daemon renews them by itself.",
		Example: "  pilotlight certs\n  pilotlight certs -o json\n  pilotlight certs renew cp1",
		Args:    cobra.NoArgs,
	}
	formatFlag(cmd, &format)
	cmd.AddCommand(certsRenewCommand())
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		certificates, err := daemon.Certificates(cmd.Context())
		if err != nil {
			return err
		}
		return show(cmd, format, listOf(certificates), func(t *term.Table) {
			t.Header("MACHINE", "CERTIFICATE", "EXPIRES", "RENEWAL")
			for _, c := range certificates {
				expires, urgency := expiryOf(t, c)
				t.Row(cmp.Or(c.Machine, "-"), c.Name, expires, t.When(c.RenewAt)).Paint(2, urgency)
			}
		})
	})
}

// expiryOf warns only of a certificate that is close to its end and is not waiting for its renewal.
func expiryOf(t *term.Table, c inventory.Certificate) (string, term.Style) {
	switch left := time.Until(c.NotAfter); {
	case left < 0:
		return t.When(c.NotAfter) + " (expired)", term.Red
	case left < certificateWarning && time.Now().After(c.RenewAt):
		return t.When(c.NotAfter) + " (soon)", term.Yellow
	}
	return t.When(c.NotAfter), ""
}

func certsRenewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "renew [NAME...]",
		Short:             "Renew the control planes' and etcd's certificates now, one machine at a time",
		Example:           "  pilotlight certs renew\n  pilotlight certs renew cp1 && pilotlight machines --watch",
		ValidArgsFunction: machineNames(isListed),
	}
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		names, err := daemon.RenewCertificates(cmd.Context(), args)
		if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "to be renewed in turn: %s\n", someOf(names))
		}
		return err
	})
}
