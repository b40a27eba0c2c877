package install

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// wipeSize is no multiple of a sample.
const wipeSize = 4<<20 + 4096

// testDrive is a file that is full of data, with an account of the commands that would have changed a drive.
type testDrive struct {
	t *testing.T
	blockDevice
	// ctrl is its answer to id-ctrl, and namespaces those that it has, of which one is attached.
	ctrl       []byte
	namespaces int
	// lies makes an erase report success and do nothing. fails makes a sanitize fail.
	lies, fails bool

	mu       sync.Mutex
	commands []string
	sstat    byte
}

func newTestDrive(t *testing.T, serial, transport string) *testDrive {
	newJob(t, protocol.InstallStep{}) // It skips the test where TMPDIR is not enough like a disk.
	d := &testDrive{t: t, ctrl: make([]byte, identifyBytes), namespaces: 1}
	d.blockDevice = blockDevice{Path: newDisk(t, nil), Type: "disk", Size: wipeSize, Serial: serial, Transport: transport}
	d.fill('x')
	direct, err := os.OpenFile(d.Path, os.O_RDONLY|unix.O_DIRECT, 0)
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("TMPDIR is on a file system without direct I/O")
	}
	must(t, errors.Join(err, direct.Close()))
	return d
}

func (d *testDrive) fill(b byte) {
	if err := os.WriteFile(d.Path, bytes.Repeat([]byte{b}, wipeSize), 0o600); err != nil {
		d.t.Error(err)
	}
}

func (d *testDrive) wantFilled(b byte) {
	d.t.Helper()
	content, err := os.ReadFile(d.Path)
	must(d.t, err)
	if n := bytes.Count(content, []byte{b}); n != wipeSize {
		d.t.Errorf("%d of the %d bytes of %s are %#x", n, len(content), d.Serial, b)
	}
}

func (d *testDrive) nvme(command string, args []string) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch command {
	case "id-ctrl":
		return d.ctrl, nil
	case "id-ns":
		namespace := make([]byte, identifyBytes)
		namespace[namespaceFLBAS], namespace[namespaceDPS] = 0x23, 0x09
		return namespace, nil
	case "list-ns":
		if !slices.Contains(args, "--all") {
			return []byte(`{"nsid_list": [{"nsid": 1}]}`), nil
		}
		return []byte(`{"nsid_list": [{"nsid": 1}` + strings.Repeat(`, {"nsid": 2}`, d.namespaces-1) + `]}`), nil
	case "sanitize-log":
		log := make([]byte, sanitizeLogBytes)
		log[logSSTAT] = d.sstat
		if d.sstat == sstatRunning {
			d.sstat = sstatDone
			d.fill(0xff)
		}
		return log, nil
	}
	if slices.Contains(args, "--sanact=1") && d.sstat != 3 {
		return nil, nil
	}
	d.commands = append(d.commands, command+" "+strings.Join(args, " "))
	switch {
	case d.lies || slices.Contains(args, "--sanact=1"):
		d.sstat = sstatDone
	case command == "format":
		d.fill(0xff)
	case d.fails:
		d.sstat = 3
	default:
		d.sstat = sstatRunning
	}
	return nil, nil
}

func machineWith(drives ...*testDrive) protocol.Runner {
	return func(_ context.Context, program string, args ...string) ([]byte, error) {
		var devices []blockDevice
		for _, d := range drives {
			if program == "nvme" && args[1] == d.Path {
				return d.nvme(args[0], args[2:])
			}
			devices = append(devices, d.blockDevice)
		}
		if program != "lsblk" {
			return nil, nil
		}
		return json.Marshal(map[string][]blockDevice{"blockdevices": devices})
	}
}

func wipe(t *testing.T, run protocol.Runner, disks ...inventory.DiskWipe) []inventory.DiskWipe {
	var w Wiper
	w.Start(t.Context(), run, disks)
	w.Start(t.Context(), run, disks) // The step is repeated.
	results := w.Wait(t.Context())
	if len(results) != len(disks) {
		t.Fatalf("got %+v", results)
	}
	return results
}

func wantWipe(t *testing.T, got inventory.DiskWipe, outcome inventory.WipeOutcome, text string) {
	t.Helper()
	if got.Outcome != outcome || !strings.Contains(got.String(), text) {
		t.Errorf("got %q, %s; want %q, with %q", got.Outcome, got, outcome, text)
	}
}

func TestAWipeGoesByIdentityAndNotByPath(t *testing.T) {
	named, other := newTestDrive(t, "A", "sas"), newTestDrive(t, "B", "sas")
	moved, gone := named.disk(), other.disk()
	moved.Path, gone.Serial = other.Path, "C"
	results := wipe(t, machineWith(named, other), inventory.DiskWipe{Disk: moved}, inventory.DiskWipe{Disk: gone})
	wantWipe(t, results[0], inventory.DiskErased, "by zeros (the disk takes neither NVMe nor ATA commands); 65 markers are gone, and")
	wantWipe(t, results[1], inventory.DiskNotErased, "the machine has no disk with the serial")
	named.wantFilled(0)
	other.wantFilled('x')
}

func TestADiskThatIsSwappedWhileItIsClaimedIsLeftAlone(t *testing.T) {
	d := newTestDrive(t, "A", "sas")
	run := func(ctx context.Context, program string, args ...string) ([]byte, error) {
		if program == "umount" {
			d.Serial = "B"
		}
		return machineWith(d)(ctx, program, args...)
	}
	wantWipe(t, wipe(t, run, inventory.DiskWipe{Disk: d.disk()})[0], inventory.DiskNotErased, "has no disk")
	d.wantFilled('x')
}

func TestZeroingResumesAndChecksWhatCameBefore(t *testing.T) {
	d := newTestDrive(t, "A", "sas")
	half := inventory.DiskWipe{Disk: d.disk(), Method: inventory.WipeZeros, Why: "as before", ZeroedBytes: 2 << 20}
	// The first half was said to be zeroed, and is not.
	wantWipe(t, wipe(t, machineWith(d), half)[0], inventory.DiskNotErased, "does not read as zeros at byte 0")

	must(t, os.WriteFile(d.Path, append(make([]byte, half.ZeroedBytes), bytes.Repeat([]byte{'x'}, wipeSize-2<<20)...), 0o600))
	wantWipe(t, wipe(t, machineWith(d), half)[0], inventory.DiskErased, "by zeros (as before); 33 markers are gone")
	d.wantFilled(0)
}

func TestNVMe(t *testing.T) {
	const (
		block, crypto, overwrite = 2, 1, 4
		blockErase               = "sanitize --ause --sanact=2"
		format                   = "format --ses=1 --force --timeout=43200000 --lbaf=19 --ms=0 --pi=1 --pil=1"
	)
	for name, tc := range map[string]struct {
		sanicap, fna, cmic      byte
		unmanaged               bool
		others                  int
		lies, fails, sanitizing bool
		commands                []string
		want                    string
		leaves                  byte
	}{
		"block erase":  {sanicap: block | crypto, commands: []string{blockErase}, want: "by nvme-sanitize-block-erase;", leaves: 0xff},
		"crypto erase": {sanicap: crypto | overwrite, commands: []string{"sanitize --ause --sanact=4"}, want: "crypto-erase;", leaves: 0xff},
		"no sanitize": {
			fna: fnaErasesAll, commands: []string{format}, want: "nvme-format-secure-erase (the drive has no sanitize)", leaves: 0xff,
		},
		"a detached namespace": {sanicap: block, others: 1, commands: []string{format}, want: "a sanitize might erase other", leaves: 0xff},
		"another controller": {
			sanicap: block, unmanaged: true, cmic: cmicSeveralControllers, commands: []string{format}, want: "might erase", leaves: 0xff,
		},
		"a secure erase of all": {sanicap: block, others: 1, fna: fnaErasesAll, want: "a format might erase other"},
		"a format of all":       {others: 1, fna: fnaFormatsAll, want: "a format might erase other"},
		"a drive that lies": {
			sanicap: block, lies: true, commands: []string{blockErase, format},
			want: "by zeros (nvme-sanitize-block-erase failed: the disk still has a marker at byte 0; nvme-format-secure-erase failed",
		},
		"a failed sanitize": {
			sanicap: block, fails: true, commands: []string{blockErase, "sanitize --sanact=1", format},
			want: "the drive reports that it has failed", leaves: 0xff,
		},
		"a sanitize from before a power cut": {
			sanicap: block, sanitizing: true, commands: []string{blockErase}, want: "by nvme-sanitize-block-erase;", leaves: 0xff,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newTestDrive(t, "A", "nvme")
			d.ctrl[ctrlSANICAP], d.ctrl[ctrlFNA], d.ctrl[ctrlCMIC], d.ctrl[ctrlNN] = tc.sanicap, tc.fna, tc.cmic, 32
			d.ctrl[ctrlOACS], d.namespaces, d.lies, d.fails = oacsFormat, 1+tc.others, tc.lies, tc.fails
			if !tc.unmanaged {
				d.ctrl[ctrlOACS] |= oacsNamespaces
			}
			if tc.sanitizing {
				d.sstat = sstatRunning
			}
			wantWipe(t, wipe(t, machineWith(d), inventory.DiskWipe{Disk: d.disk()})[0], inventory.DiskErased, tc.want)
			if !slices.Equal(d.commands, tc.commands) {
				t.Errorf("got the commands %q, want %q", d.commands, tc.commands)
			}
			d.wantFilled(tc.leaves)
		})
	}
}

func TestATA(t *testing.T) {
	for name, tc := range map[string]struct {
		serial                     string
		sanitize, security, status uint16
		want                       string
	}{
		"flash":            {"A1", 0xb000, 1, 0, "ata-sanitize-block-erase 85 07 20 00 12 00 10 42 72 00 45 00 6b 40 b4 00"},
		"encrypting":       {"A1", 0x7000, 1, 0, "ata-sanitize-crypto-scramble 85 07 20 00 11 00 10 43 70 00 79 00 72 40 b4 00"},
		"spinning":         {"A1", 0x5000, 1, 0, "ata-sanitize-overwrite 85 07 20 00 14 00 11 00 00 57 00 4f 00 40 b4 00"},
		"frozen":           {"A1", 0xb000, 1, ataFrozen, "the firmware has frozen"},
		"only a password":  {"A1", 0, 1, 0, "would leave it locked"},
		"under an array":   {"B2", 0xb000, 1, 0, "does not have the disk's serial"},
		"neither of those": {"A1", 0, 0, 0, "the drive has no sanitize"},
	} {
		var started []byte
		send := func(command ataRegisters, data []byte) (ataRegisters, error) {
			switch {
			case command.command == ataIdentify:
				copy(data[2*wordSerial:], fmt.Sprintf("%c%c%18s", tc.serial[1], tc.serial[0], ""))
				binary.LittleEndian.PutUint16(data[2*wordSanitize:], tc.sanitize)
				binary.LittleEndian.PutUint16(data[2*wordSecurity:], tc.security)
			case command.feature != 0:
				started, tc.status = command.passThrough(false), ataSucceeded
			}
			return ataRegisters{count: tc.status}, nil
		}
		j := &wipeJob{disk: inventory.Disk{Serial: "A1"}}
		methods, reasons := j.ataMethods(t.Context(), send)
		got := strings.Join(reasons, "; ")
		if len(methods) > 0 {
			must(t, methods[0].erase(t.Context()))
			got = fmt.Sprintf("%s % x", methods[0].name, started)
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestATAAnswers(t *testing.T) {
	sense := append([]byte{0x72, 1, 0, 0x1d, 0, 0, 0, 14, 9, 12, 1, 0, 0x40, 0, 0, 0x34, 0, 0x12, 0, 0, 0x40, 0x50}, make([]byte, 10)...)
	if got, err := ataAnswer(sense); err != nil || got.count != ataRunning || got.lba != 0x1234 {
		t.Errorf("got %+v, %v", got, err)
	}
	sense[21] |= 1
	if _, err := ataAnswer(sense); err == nil {
		t.Error("an aborted command has passed")
	}
	if _, err := ataAnswer(make([]byte, 32)); err == nil {
		t.Error("no answer has passed for one")
	}
}
