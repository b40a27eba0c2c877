package accept

import (
	"context"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/machine"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
)

// checkMemory refuses a rack that would end with the host killing a machine.
func checkMemory(machines int) error {
	if have, need := hostMemoryGiB(), float64(machines*machine.MemoryGiB+1); have < need {
		return fmt.Errorf("--machines %d needs %.0f GiB of memory, and this host has %.1f", machines, need, have)
	}
	return nil
}

func hostMemoryGiB() float64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only for a bad pointer.
	return float64(info.Totalram) * float64(info.Unit) / (1 << 30)
}

// describeHost leaves out the host's name and addresses.
func (r *run) describeHost(ctx context.Context, cacheDir string) {
	ask := func(program string, args ...string) string {
		answer, err := command.Output(command.New(ctx, program, args...))
		if err != nil {
			answer = err.Error()
		}
		line, _, _ := strings.Cut(answer, "\n")
		return line
	}
	r.Report.fact("Pilotlight", "%s", strings.TrimPrefix(ask(r.Pilotlight, "version"), "pilotlight "))
	r.Report.fact("Host", "%s, Linux %s, %d CPUs, %.0f GiB of memory, %s", ask("sh", "-c", `. /etc/os-release && echo "$PRETTY_NAME"`),
		ask("uname", "--kernel-release"), runtime.NumCPU(), hostMemoryGiB(), freeSpace(cacheDir))
	r.Report.fact("Tools", "QEMU %s, OVMF %s, kubectl %s",
		strings.TrimPrefix(ask("qemu-system-x86_64", "--version"), "QEMU emulator version "),
		ask("dpkg-query", "--show", "--showformat=${Version}", "ovmf"),
		strings.TrimPrefix(ask(r.Supplies.Kubectl, "version", "--client"), "Client Version: "))
}

func freeSpace(dir string) string {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%d GiB of disk free", disk.Bavail*uint64(disk.Bsize)>>30)
}

// chooseAccelerator settles what auto means.
func (r *run) chooseAccelerator(ctx context.Context) {
	why := "as asked"
	if r.Accel == accelAuto {
		progress.Printf("trying KVM")
		r.Accel, why = accelKVM, "which boots the bundle's kernel"
		if err := machine.TryKVM(ctx, r.kernelFile()); err != nil {
			r.Accel, why = accelTCG, fmt.Sprint("since KVM does not work: ", err)
		}
	}
	how := map[string]string{accelKVM: "under KVM", accelTCG: "in emulation", accelNamespace: "in namespaces"}[r.Accel]
	progress.Printf("the machines run %s, %s", how, why)
	r.Report.fact("Machines", "%d, %s, %s", r.Machines, how, why)
}
