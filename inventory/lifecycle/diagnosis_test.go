package lifecycle

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualHasEveryCause(t *testing.T) {
	page, err := os.ReadFile("../../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	for cause := range remedies {
		if !strings.Contains(string(page), "`"+string(cause)+"`") {
			t.Errorf("%s is not in it", cause)
		}
	}
}
