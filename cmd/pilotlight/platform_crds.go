package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

func platformCRDsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "crds",
		Short:   "List the CRDs that removed Packages have left, and count their objects",
		Example: "  pilotlight platform crds\n  pilotlight platform crds delete bgppeers.metallb.io",
	}
	formatFlag(cmd)
	cmd.AddCommand(platformCRDsDeleteCommand())
	return withPlatform(cmd, func(cluster platformClient, _ []string) error {
		kept, err := cluster.KeptCRDs(cmd.Context())
		if err != nil {
			return err
		}
		return show(cmd, listOf(kept), func(t *term.Table) { showCRDs(t, kept) })
	})
}

func showCRDs(t *term.Table, kept []inventory.KeptCRD) {
	if len(kept) == 0 {
		t.Row("No Package has left a CRD behind.")
		return
	}
	t.Header("NAME", "OBJECTS", "RELEASE", "STATE")
	for _, crd := range kept {
		objects, state := strconv.Itoa(crd.Objects), "kept"
		if crd.Error != "" {
			objects, state = "?", "cannot count its objects: "+crd.Error
		} else if crd.Deleting {
			state = "being deleted, once its objects have no finalizers"
		}
		t.Row(crd.Name, objects, crd.Release, state)
	}
}

func platformCRDsDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME...",
		Short:   "Delete kept CRDs, and every object of their kinds",
		Example: "  pilotlight platform crds delete bgppeers.metallb.io ipaddresspools.metallb.io",
		Args:    cobra.MinimumNArgs(1),
	}
	yesFlag(cmd)
	return withPlatform(cmd, func(cluster platformClient, names []string) error {
		chosen, err := chooseCRDs(cmd.Context(), cluster, names)
		if err != nil {
			return err
		}
		details := collect.Map(chosen, describeCRD)
		if err := confirm(cmd, "Delete these CRDs, and their objects?", "nothing is deleted", details...); err != nil {
			return err
		}
		for _, crd := range chosen {
			deleted, err := cluster.DeleteCRD(cmd.Context(), crd.Name, crd.Objects)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "deleting", describeCRD(deleted))
		}
		return nil
	})
}

// chooseCRDs checks every name before any is deleted.
func chooseCRDs(ctx context.Context, cluster platformClient, names []string) (chosen []inventory.KeptCRD, err error) {
	kept, err := cluster.KeptCRDs(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		i := slices.IndexFunc(kept, func(crd inventory.KeptCRD) bool { return crd.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("%s is not a CRD that a removed Package has left; `pilotlight platform crds` lists those", name)
		} else if kept[i].Error != "" {
			return nil, fmt.Errorf("cannot count the objects of %s: %s; to delete it anyway, use kubectl", name, kept[i].Error)
		}
		chosen = append(chosen, kept[i])
	}
	return chosen, nil
}

func describeCRD(crd inventory.KeptCRD) string {
	if crd.Objects == 1 {
		return crd.Name + ", with 1 object"
	}
	return fmt.Sprintf("%s, with %d objects", crd.Name, crd.Objects)
}
