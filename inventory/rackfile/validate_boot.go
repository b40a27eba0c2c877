package rackfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

var (
	consoleName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9,._:-]*$`)
	// iPXE's shell has no quoting, so what it would act on cannot be passed.
	actedOnByIPXE = regexp.MustCompile(`[^!-~]|\$\{|\\|^#|^(\|\||&&|;)$`)

	// reservedArguments are ours, or would stop Flatcar from booting into RAM.
	reservedArguments = []string{
		"initrd", "flatcar.first_boot", "ignition.config.url", "flatcar.config.url", "coreos.config.url",
		"root", "usr", "mount.usr",
	}
)

// maxArgumentBytes leaves room for our own in x86's command line of 2,048 bytes.
const maxArgumentBytes = 1500

func (v *validator) boot(path string, boot inventory.Boot) {
	for i, console := range boot.Console {
		if !consoleName.MatchString(console) {
			v.Addf(yamldoc.Item(path+".console", i), "%q is not a console such as ttyS1,115200n8", console)
		}
	}
	for i, text := range boot.KernelArguments {
		for argument := range strings.FieldsSeq(text) {
			v.kernelArgument(yamldoc.Item(path+".kernelArguments", i), argument)
		}
	}
	optionalOneOf(v, path+".fromDisk", boot.FromDisk, inventory.DiskBootAuto, inventory.DiskBootExit, inventory.DiskBootSAN,
		inventory.DiskBootNoOffer)
}

func (v *validator) kernelArgument(path, argument string) {
	switch key, _, _ := strings.Cut(argument, "="); {
	case actedOnByIPXE.MatchString(argument):
		v.Addf(path, "%q cannot pass through an iPXE script unchanged", argument)
	case slices.Contains(reservedArguments, key):
		v.Addf(path, "%s is reserved, since the live boot depends on it", key)
	}
}

func (v *validator) commandLine(path string, boot inventory.Boot) {
	if size := len(strings.Join(boot.KernelArguments, " ") + strings.Join(boot.Console, " console=")); size > maxArgumentBytes {
		v.Addf(path, "the consoles and kernel arguments take %d bytes; shorten them to %d at most", size, maxArgumentBytes)
	}
}
