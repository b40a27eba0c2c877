package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

// describeImpact returns the lines of a prompt that list what would be lost with a machine.
func describeImpact(name string, impact inventory.Impact) []string {
	lines := describeWorkloads(name, impact)
	for _, disk := range impact.OtherDisks {
		lines = append(lines, fmt.Sprintf("At an install, a snippet of %s also erases %s.", name, disk))
	}
	return lines
}

func describeWorkloads(name string, impact inventory.Impact) (lines []string) {
	switch {
	case impact.Unknown != "":
		return []string{fmt.Sprintf("The pods and local volumes on %s are unknown; the cluster did not answer: %s", name, impact.Unknown)}
	case impact.Member && len(impact.Pods)+len(impact.Volumes) == 0:
		return []string{name + " has no local volume, and no pod but those that every such Node has."}
	}
	if len(impact.Pods) > 0 {
		lines = append(lines, "These pods on "+name+" will end:")
	}
	for _, pod := range impact.Pods {
		lines = append(lines, fmt.Sprintf("  %s (%s)", pod.Name, cmp.Or(pod.Owner, "nothing will recreate it")))
	}
	if len(impact.Volumes) > 0 {
		lines = append(lines, "The data of these local volumes goes with it:")
	}
	for _, v := range impact.Volumes {
		user := "of the pod "
		if v.Kind == "PersistentVolume" {
			user = "claimed by "
		}
		details := slices.DeleteFunc([]string{v.Size, v.Path, user + v.User}, func(text string) bool { return text == "" || text == user })
		lines = append(lines, fmt.Sprintf("  %s %s (%s)", v.Kind, v.Name, strings.Join(details, ", ")))
	}
	return lines
}
