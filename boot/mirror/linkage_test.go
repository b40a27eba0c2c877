package mirror

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

// program returns the headers of an amd64 program with one segment.
func program(segment elf.ProgType) []byte {
	header := elf.Header64{
		Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
		Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	file, _ := binary.Append(nil, binary.LittleEndian, header)
	file, _ = binary.Append(file, binary.LittleEndian, elf.Prog64{Type: uint32(segment)})
	return file
}

func TestOnlyAStaticBuildForTheMachineIsFitToBeItsAgent(t *testing.T) {
	for _, c := range []struct {
		content []byte
		arch    inventory.Arch
		want    string
	}{
		{program(elf.PT_LOAD), inventory.AMD64, ""},
		{program(elf.PT_INTERP), inventory.AMD64, "is dynamically linked"},
		{program(elf.PT_LOAD), inventory.ARM64, "is not built for arm64"},
		{[]byte("<html>Not found</html>"), inventory.ARM64, "is not a Linux program"},
	} {
		path := filepath.Join(t.TempDir(), "pilotlight")
		if err := os.WriteFile(path, c.content, 0o600); err != nil {
			t.Fatal(err)
		}
		if got := unfitAsAgent(path, c.arch); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
