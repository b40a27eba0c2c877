package inventory

import "testing"

func TestManyFieldsAreListedByTheirSections(t *testing.T) {
	fields := []string{"butane", "kubernetes.audit", "kubernetes.oidc", "proxy.http", "proxy.https"}
	for n, want := range map[int]string{2: "butane, kubernetes.audit", 5: "5 settings under butane, kubernetes, proxy"} {
		if got := ListFields(fields[:n]); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
