package host

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestNameServersLookBehindAStub(t *testing.T) {
	stub, behind := filepath.Join(t.TempDir(), "stub"), filepath.Join(t.TempDir(), "behind")
	for path, text := range map[string]string{
		stub: "nameserver 127.0.0.53\n",
		behind: "# nameserver 192.0.2.1\nnameserver 2001:db8::1\nnameserver\t192.0.2.2\r\n" +
			"nameserver 192.0.2.2\nnameserver\nnameserver 192.0.2.3",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got := fmt.Sprint(nameServers("absent", stub, behind)); got != "[192.0.2.2 192.0.2.3]" {
		t.Error(got)
	}
}
