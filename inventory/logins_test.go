package inventory

import "testing"

func TestAProxysPasswordIsWithheldHoweverItIsSpelled(t *testing.T) {
	for address, want := range map[string]string{
		"http://proxy:3128":             "http://proxy:3128",
		"HTTP://a%40b:p%40ss@proxy:80/": "HTTP://a%40b:xxxxx@proxy:80/",
		"http://a:p@s:s@[2001:db8::1]":  "http://a:xxxxx@[2001:db8::1]",
		"http://a:12/34@proxy":          "http://a:xxxxx@proxy",
		"http://token@proxy":            "http://xxxxx@proxy",
		"http://token:@proxy":           "http://xxxxx@proxy",
	} {
		if got := (Settings{Proxy: Proxy{HTTP: address}}).WithoutPasswords().Proxy.HTTP; got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}
