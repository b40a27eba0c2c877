package torture

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"
)

var vdsoMapping = regexp.MustCompile(`(?m)^([0-9a-f]+)-([0-9a-f]+) .*\[vdso\]$`)

// SetClock puts the wall clock of one process, a child of ours on amd64, that far
// from the host's. Its monotonic clock runs on, as it does when a real one is set.
//
// A time namespace cannot move the wall clock, and a static Go program takes no
// LD_PRELOAD. But it asks the vDSO, of which a write gives the process its own copy.
func SetClock(pid int, offset time.Duration) (err error) {
	mappings, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	span := vdsoMapping.FindSubmatch(mappings)
	if span == nil {
		return errors.Join(errors.New("the process has no vDSO"), err)
	}
	start, _ := strconv.ParseInt(string(span[1]), 16, 64)
	end, _ := strconv.ParseInt(string(span[2]), 16, 64)

	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", pid), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer memory.Close()
	vdso := make([]byte, end-start)
	if _, err := memory.ReadAt(vdso, start); err != nil {
		return err
	}
	entry, err := addressOf("__vdso_clock_gettime", vdso)
	if err != nil {
		return err
	}

	stub := slices.Concat(
		[]byte{0xb8, syscall.SYS_CLOCK_GETTIME, 0, 0, 0, 0x0f, 0x05}, // mov eax, clock_gettime; syscall
		[]byte{0x85, 0xff, 0x75, 0x07},                               // unless the clock is CLOCK_REALTIME, skip the next
		withOperand(int64(offset.Seconds()), 0x48, 0x81, 0x06),       // add [rsi], seconds
		[]byte{0xc3}, // ret
	)
	stubAt := int64(len(vdso) - len(stub)) // The end is padding.
	const jumpBytes = 5
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, syscall.Kill(pid, syscall.SIGCONT)) }()
	time.Sleep(100 * time.Millisecond) // for every thread to stop
	if _, err := memory.WriteAt(stub, start+stubAt); err != nil {
		return err
	}
	_, err = memory.WriteAt(withOperand(stubAt-entry-jumpBytes, 0xe9), start+entry)
	return err
}

func withOperand(operand int64, opcode ...byte) []byte {
	return binary.LittleEndian.AppendUint32(opcode, uint32(operand))
}

func addressOf(name string, image []byte) (int64, error) {
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return 0, err
	}
	symbols, err := file.DynamicSymbols()
	if i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name }); i >= 0 {
		return int64(symbols[i].Value), nil
	}
	return 0, errors.Join(fmt.Errorf("the vDSO has no %s", name), err)
}
