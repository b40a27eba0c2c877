package scenario

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/machine"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/upstream"
)

// bond proves that what a rack file says of a machine comes true on it, and what
// a change to the file then does.
var bond = Scenario{
	Name:      "bond",
	OSVersion: standin.OldVersion,
	Plan:      rack.Plan{{Name: "b1", Kind: machine.UEFI, SecondNIC: true, TwoCables: true}},
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		m := r.Machines[0]
		files := bondFiles{rack: r}
		shows := func(want, script string) error { return awaitOutput(ctx, r, m, time.Minute, want, script) }
		var bootID string
		return []Step{
			{"a rack file with a bonded group and a snippet is applied", func() (err error) {
				if files.alice, err = rack.NewKey(); err != nil {
					return err
				}
				if err := files.write(m); err != nil {
					return err
				}
				_, err = apply(ctx, r)
				return err
			}},
			{"the machine is installed, and the snippet's web server is stopped", func() error {
				serving, stop := context.WithCancel(ctx)
				defer stop()
				if err := upstream.ServeText(serving, webServer, remoteText); err != nil {
					return err
				}
				r.PowerOn(ctx, m)
				return r.Await(ctx, 10*time.Minute, rack.Phase("installed"), m)
			}},
			{"it reports from its disk, where Ignition asked for no network", func() (err error) {
				if err := r.Await(ctx, 8*time.Minute, rack.BootedFromDisk, m); err != nil {
					return err
				}
				if err := shows("offline", "test -d /run/ignition && test ! -e /run/ignition/neednet && echo offline"); err != nil {
					return err
				}
				bootID, err = r.SSH(ctx, m, readBootID)
				return err
			}},
			{"its address is on a bond of both NICs, with the MAC that netbooted", func() error {
				return shows(fmt.Sprintf("bond0 %s/24\nactive-backup 1\n%s\n2", m.Address, m.MAC),
					"ip -oneline address show to 192.0.2.0/24 | awk '{ print $2, $4 }'; cd /sys/class/net/bond0; cat bonding/mode address; wc -w <bonding/slaves")
			}},
			{"it answers on the tagged VLAN by IPv4 and IPv6, and has its route there", func() error {
				if err := sandbox.JoinVLAN(ctx, storageVLAN, netip.MustParsePrefix("198.51.100.1/24"), netip.MustParsePrefix("2001:db8:100::1/64")); err != nil {
					return err
				}
				return errors.Join(answersAt(ctx, r, m, storage4, storage6),
					shows("via 198.51.100.1 dev storage", "ip route get 203.0.113.7 | grep -o 'via .* dev [^ ]*'"))
			}},
			{"it answers on both networks with the active NIC's cable out", func() error { return failsOver(ctx, r, m) }},
			{"the snippet's inline, local and remote files are there", func() error {
				return shows("first edition\n"+localText+"\n"+remoteText, "cd /etc/site; awk 1 inline local remote")
			}},
			{"so are its user, its unit and its kernel argument", func() error {
				return errors.Join(
					prints("alice")(m.SSH(ctx, "alice", files.alice, "whoami")),
					shows("active\nlab.snippet=applied", `systemctl is-active site.service; grep -o 'lab\.[^ ]*' /proc/cmdline`),
				)
			}},
			{"the group's hostname, sysctl and sysext are in force", func() error {
				return shows(m.Name+".example.com\n262144\nhello from a sysext", "uname --nodename; "+readSysctl+"; greet")
			}},
			{"one hook saw the blank disk, and the other the new ROOT", func() error {
				return shows("before /dev/vda\nafter /dev/vda /dev/vda9", "cat /var/lib/hooks")
			}},
			{"the serial console's banner names its phase and the status page", func() error { return showsBanner(ctx, m, "installed") }},
			{"OpenSSH agrees on post-quantum key exchange, though the release pins classical methods", func() error {
				const postQuantum = "sntrup761x25519-sha512@openssh.com"
				return errors.Join(
					shows("1", "grep -c ^KexAlgorithms /etc/ssh/sshd_config.d/50-flatcar-sshd.conf"),
					prints(postQuantum)(r.KeyExchange(ctx, m, postQuantum, "curve25519-sha256")),
				)
			}},
			{"its export applies with no changes", func() error { return exportApplies(ctx, r) }},
			{"after an apply, a new SSH key logs in and the removed one does not", func() error { return keyIsReplaced(ctx, r, m) }},
			{"after another, a sysctl has changed", func() error {
				if err := r.Edit(rack.Edit{Old: "262144", New: "524288"}); err != nil {
					return err
				}
				if err := says(inPlace, "sysctls")(apply(ctx, r)); err != nil {
					return err
				}
				return shows("524288", readSysctl)
			}},
			{"neither took a reboot, or left drift", func() error {
				return errors.Join(shows(bootID, readBootID), prints("")(drift(ctx, r, m)))
			}},
			{"nor does a snippet's changed file", func() error { return files.changeInPlace(ctx, m) }},
			{"given a wrong VLAN, it goes back by itself, and the upgrade halts", func() error {
				return inOrder(
					func() error { return editAndApply(ctx, r, wrongVLAN(m)) },
					func() error {
						return failsWith("has gone back to the earlier ones")(follow(ctx, r, "upgrade", "--yes"))
					},
					func() error { return answersAt(ctx, r, m, m.Address, storage4) },
				)
			}},
			{"with that put back, an upgrade gives it another kernel argument, on the same install", func() error {
				snippet := strings.NewReplacer("$INLINE", "second edition", "snippet=applied", "snippet=changed").Replace(files.fill(bondSnippet))
				return inOrder(
					func() error { return succeeds(r.WriteFile("site.bu", snippet)) },
					func() error { return editAndApply(ctx, r, rack.Edit{Old: wrongVLAN(m).New, New: wrongVLAN(m).Old}) },
					func() error { return succeeds(follow(ctx, r, "upgrade", "--yes")) },
					func() error {
						return shows("524288\nlab.snippet=changed", readSysctl+`; grep -o 'lab\.[^ ]*' /proc/cmdline`)
					},
					func() error {
						return errors.Join(installedOnce(ctx, r), answersAt(ctx, r, m, storage4), prints("")(drift(ctx, r, m)))
					},
				)
			}},
		}
	},
}

// wrongVLAN moves the machine's address to a VLAN that the switch does not carry.
func wrongVLAN(m rack.Machine) rack.Edit {
	const start = "    interfaces:\n      storage:\n"
	return rack.Edit{Old: start, New: fmt.Sprintf("    interfaces:\n      wrong: {vlan: {id: 999}, addresses: [%s/24]}\n      storage:\n", m.Address)}
}

const (
	readBootID = "cat /proc/sys/kernel/random/boot_id"
	readSysctl = "cat /proc/sys/vm/max_map_count"
)

// awaitOutput repeats script on m until it prints want.
func awaitOutput(ctx context.Context, r *rack.Rack, m rack.Machine, limit time.Duration, want, script string) error {
	return rack.Eventually(ctx, limit, func(ctx context.Context) error { return prints(want)(r.SSH(ctx, m, script)) })
}

func answersAt(ctx context.Context, r *rack.Rack, m rack.Machine, addresses ...netip.Addr) error {
	for _, m.Address = range addresses {
		if err := awaitOutput(ctx, r, m, time.Minute, "core", "whoami"); err != nil {
			return fmt.Errorf("at %s: %w", m.Address, err)
		}
	}
	return nil
}

func failsOver(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	const readActiveMAC = "cd /sys/class/net; cat $(cat bond0/bonding/active_slave)/bonding_slave/perm_hwaddr"
	text, err := r.SSH(ctx, m, readActiveMAC)
	if err != nil {
		return err
	}
	active, err := net.ParseMAC(text)
	if err != nil {
		return err
	}
	if err := m.Unplug(ctx, active); err != nil {
		return err
	}
	backup := m.SecondMAC
	if text == backup.String() {
		backup = m.MAC
	}
	if err := awaitOutput(ctx, r, m, time.Minute, backup.String()+"\n"+m.MAC.String(), readActiveMAC+" bond0/address"); err != nil {
		return err
	}
	return answersAt(ctx, r, m, storage4, storage6)
}

// showsBanner looks only at what the installed system's getty has printed.
func showsBanner(ctx context.Context, m rack.Machine, phase string) error {
	_, port, _ := strings.Cut(rack.OperatorAddress, ":")
	banner := regexp.MustCompile(`(?m)^\r*Pilotlight: ` + m.Name + ` is ` + phase + `\b.*\n\r*Status page: .*http://\S+:` + port)
	return rack.Eventually(ctx, time.Minute, func(context.Context) error {
		console, err := os.ReadFile(m.ConsoleFile())
		if _, fromDisk, _ := strings.Cut(string(console), "stand-in: booting /dev/"); err == nil && !banner.MatchString(fromDisk) {
			return fmt.Errorf("nothing on the console matches %s", banner)
		}
		return err
	})
}

func keyIsReplaced(ctx context.Context, r *rack.Rack, m rack.Machine) (err error) {
	removed := r.Key
	if r.Key, err = rack.NewKey(); err != nil {
		return err
	}
	if err := r.Edit(rack.Edit{Old: removed.Public(), New: r.Key.Public()}); err != nil {
		return err
	}
	if err := says(inPlace, "ssh.authorizedKeys")(apply(ctx, r)); err != nil {
		return err
	}
	if err := answersAt(ctx, r, m, m.Address); err != nil {
		return err
	}
	if _, err := m.SSH(ctx, "core", removed, "true"); err == nil || !strings.Contains(err.Error(), "unable to authenticate") {
		return errors.Join(errors.New("sshd did not turn the removed key away"), err)
	}
	return nil
}
