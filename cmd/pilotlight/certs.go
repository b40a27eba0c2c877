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
	cmd := &cobra.Command{
		Use:     "certs",
		Short:   "List every certificate, with its expiry and its renewal",
		Long:    "List the authorities, and each machine's certificates as its agent last reported them. The daemon renews them by itself.",
		Example: "  pilotlight certs\n  pilotlight certs -o json\n  pilotlight certs renew cp1",
	}
	cmd.AddCommand(certsRenewCommand())
	return withList(cmd, (*client.Client).Certificates, listLayout[inventory.Certificate]{
		header: []string{"MACHINE", "CERTIFICATE", "EXPIRES", "RENEWAL"},
		row: func(t *term.Table, c inventory.Certificate) {
			expires, urgency := expiryOf(t, c)
			t.Row(cmp.Or(c.Machine, "-"), c.Name, expires, t.When(c.RenewAt)).Paint(2, urgency)
		},
	})
}

// expiryOf warns only of a certificate that expires soon and is past its renewal time.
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
		Use:               "renew [MACHINES]",
		Short:             "Renew the control planes' and etcd's certificates now, one machine at a time",
		Example:           "  pilotlight certs renew\n  pilotlight certs renew cp1 && pilotlight machines --watch",
		ValidArgsFunction: machineNames(machineCheck(checkHoldsCertificates).passes),
	}
	chosen := selectionFlags(cmd)
	renew := func(daemon *client.Client, machines []inventory.MachineView) error {
		names, err := daemon.RenewCertificates(cmd.Context(), namesOf(machines))
		if err != nil {
			return err
		}
		return printResult(cmd, "to be renewed in turn: %s", someOf(names))
	}
	return withClient(cmd, func(daemon *client.Client, names []string) error {
		if err := chosen.parse(cmd, names); err != nil {
			return err
		} else if !chosen.narrows() {
			return renew(daemon, nil)
		}
		return chosen.run(cmd, daemon, checkHoldsCertificates, renew)
	})
}

func checkHoldsCertificates(m inventory.MachineView) error {
	if !m.Has(inventory.ControlPlane) && !m.Has(inventory.Etcd) {
		return notMeant{fmt.Errorf("%s is neither a control plane nor a member of etcd; a kubelet renews its own certificates", m.Name)}
	}
	return nil
}
