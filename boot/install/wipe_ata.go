package install

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/inventory"
)

// Flatcar has neither hdparm nor sg3_utils, so ATA's commands go through the kernel's SG_IO.
// SECURITY ERASE UNIT is left out on purpose: it needs a password, and a power cut would leave the drive locked.
const (
	ataIdentify, ataSanitize = 0xec, 0xb4

	// These are words of the answer to IDENTIFY DEVICE, and their bits.
	wordSerial, serialWords   = 10, 10
	wordSanitize, hasSanitize = 59, 1 << 12
	wordSecurity, hasSecurity = 128, 1 << 0
	// These are bits of the count, in a sanitize command, in the one that asks for its status, and in the answer.
	mayLeaveFailure, clearFailure       = 1 << 4, 1 << 0
	ataSucceeded, ataRunning, ataFrozen = 1 << 15, 1 << 14, 1 << 13
)

// ataRegisters are those of a command, or of its answer.
type ataRegisters struct {
	command        byte
	feature, count uint16
	lba            uint64
}

// An ataDrive carries a command out, and fills data with the one sector that it reads, if any.
type ataDrive func(command ataRegisters, data []byte) (ataRegisters, error)

// ataSanitizes are best first. Each has a key in its LBA, against accidents.
var ataSanitizes = []struct {
	name       inventory.WipeMethod
	capability uint16
	command    ataRegisters
}{
	{inventory.WipeATABlockErase, 1 << 15, ataRegisters{ataSanitize, 0x12, mayLeaveFailure, 0x426b4572}},
	{inventory.WipeATACryptoErase, 1 << 13, ataRegisters{ataSanitize, 0x11, mayLeaveFailure, 0x43727970}},
	{inventory.WipeATAOverwrite, 1 << 14, ataRegisters{ataSanitize, 0x14, mayLeaveFailure | 1, 0x4f57 << 32}}, // one pass of zeros
}

// ataMethods returns the drive's sanitizes, or why there are none.
func (j *wipeJob) ataMethods(ctx context.Context, send ataDrive) (methods []method, reasons []string) {
	identity := make([]byte, 512)
	word := func(i int) uint16 { return binary.LittleEndian.Uint16(identity[2*i:]) }
	_, err := send(ataRegisters{command: ataIdentify, count: 1}, identity)
	var serial []byte
	for i := range serialWords {
		serial = binary.BigEndian.AppendUint16(serial, word(wordSerial+i))
	}
	switch {
	case err != nil:
		return nil, []string{"the disk takes neither NVMe nor ATA commands"}
	case j.disk.Serial == "" || strings.Trim(string(serial), " \x00") != j.disk.Serial:
		// A RAID controller may pass commands for a volume on to a drive that holds other volumes too.
		return nil, []string{"the drive that answers ATA commands does not have the disk's serial"}
	case word(wordSanitize)&hasSanitize == 0 && word(wordSecurity)&hasSecurity != 0:
		return nil, []string{"the drive has no sanitize, and a power cut during its ATA security erase would leave it locked"}
	case word(wordSanitize)&hasSanitize == 0:
		return nil, []string{"the drive has no sanitize"}
	}

	drive := sanitizer{
		status: func(context.Context) (sanitizeStatus, error) {
			answer, err := send(ataRegisters{command: ataSanitize}, nil)
			return sanitizeStatus{
				running: answer.count&ataRunning != 0, succeeded: answer.count&ataSucceeded != 0, frozen: answer.count&ataFrozen != 0,
				progress: uint16(answer.lba),
			}, err
		},
		unblock: func(context.Context) { _, _ = send(ataRegisters{command: ataSanitize, count: clearFailure}, nil) },
	}
	if err := j.readyToSanitize(ctx, drive); err != nil {
		return nil, []string{err.Error()}
	}
	for _, s := range ataSanitizes {
		if word(wordSanitize)&s.capability != 0 {
			methods = append(methods, j.sanitizeBy(s.name, drive, func(context.Context) error {
				_, err := send(s.command, nil)
				return err
			}))
		}
	}
	return methods, nil
}

// sgHeader is the kernel's sg_io_hdr.
type sgHeader struct {
	interfaceID, direction   int32
	cdbBytes, senseBytes     uint8
	_                        uint16
	dataBytes                uint32
	data, cdb, sense         *byte
	timeoutMillis            uint32
	_                        [2]uint32
	_                        uintptr
	status                   uint8
	_                        [3]uint8
	hostStatus, driverStatus uint16
	_                        [3]uint32
}

const sgIO, sgNoData, sgFromDevice = 0x2285, -1, -3

func ataOn(device *os.File) ataDrive {
	return func(command ataRegisters, data []byte) (ataRegisters, error) {
		cdb, sense := command.passThrough(data != nil), make([]byte, 32)
		header := sgHeader{
			interfaceID: 'S', direction: sgNoData, timeoutMillis: 60_000,
			cdb: &cdb[0], cdbBytes: uint8(len(cdb)), sense: &sense[0], senseBytes: uint8(len(sense)),
		}
		if data != nil {
			header.direction, header.data, header.dataBytes = sgFromDevice, &data[0], uint32(len(data))
		}
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, device.Fd(), sgIO, uintptr(unsafe.Pointer(&header)))
		switch {
		case errno != 0:
			return ataRegisters{}, errno
		case header.hostStatus != 0:
			return ataRegisters{}, fmt.Errorf("the controller failed with status %#x", header.hostStatus)
		case data != nil && header.status == 0:
			return ataRegisters{}, nil
		}
		return ataAnswer(sense)
	}
}

// passThrough returns SCSI's ATA PASS-THROUGH (16) for the command.
func (r ataRegisters) passThrough(reads bool) []byte {
	protocol, flags := byte(3<<1|1), byte(0x20) // No data, with 48-bit registers, and those are to come back.
	if reads {
		protocol, flags = 4<<1, 0x0e // PIO in, of as many sectors as the count says.
	}
	return []byte{
		0x85, protocol, flags, byte(r.feature >> 8), byte(r.feature), byte(r.count >> 8), byte(r.count),
		byte(r.lba >> 24), byte(r.lba), byte(r.lba >> 32), byte(r.lba >> 8), byte(r.lba >> 40), byte(r.lba >> 16), 0x40, r.command, 0,
	}
}

// ataAnswer reads the ATA Status Return descriptor. Sense data of the fixed format has no room for a sanitize's status.
func ataAnswer(sense []byte) (ataRegisters, error) {
	const descriptorFormat, statusReturn, errorOrFault = 0x72, 9, 0x21
	d := sense[8:]
	switch {
	case sense[0]&0x7f != descriptorFormat || d[0] != statusReturn:
		return ataRegisters{}, errors.New("the drive refused the command, or its controller does not pass the answer on")
	case d[13]&errorOrFault != 0:
		return ataRegisters{}, fmt.Errorf("the drive refused the command, with error %#x and reason %d", d[3], d[7])
	}
	return ataRegisters{
		count: binary.BigEndian.Uint16(d[4:]),
		lba:   binary.BigEndian.Uint64([]byte{0, 0, d[10], d[8], d[6], d[11], d[9], d[7]}),
	}, nil
}
