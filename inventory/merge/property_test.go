package merge_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/merge"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

type field struct{ key, value string }

// typist writes the same machines in many layouts.
type typist struct {
	*rand.Rand
	anchors int
}

func (t *typist) pick(choices ...string) string { return choices[t.IntN(len(choices))] }

func (t *typist) comment() string { return t.pick("", "", " # 磁盘 ]}", "   #: - \"x'", " ") }

func (t *typist) anchor() string {
	t.anchors++
	return t.pick("", "", fmt.Sprintf("&a%d ", t.anchors))
}

func (t *typist) value(f field, pad string, flow bool) string {
	forms := []string{" " + f.value, "   " + t.anchor() + f.value}
	switch {
	case f.key == "annotations" && !flow:
		forms = append(forms, "\n"+pad+"  note: |+\n"+pad+"    é # text\n"+pad+"    # more\n\n"+pad+"# end")
	case f.key == "macs" && !flow:
		forms = append(forms, t.comment()+"\n"+pad+t.pick("", "  ")+"- "+strings.Trim(f.value, "[]"), " [\n"+pad+"  "+strings.Trim(f.value, "[]")+",\n"+pad+" ]")
	case f.key == "serial" || f.key == "name":
		forms = append(forms, ` "`+f.value+`"`, " '"+f.value+"'", " !!str "+f.value, "\n"+pad+"  "+f.value)
		if !flow {
			forms = append(forms, " >-\n"+pad+"  "+f.value+"\n"+pad+"# end")
		}
	}
	return t.pick(forms...)
}

func (t *typist) machine(fields []field, pad string, flow bool) string {
	var parts []string
	for _, f := range fields {
		parts = append(parts, f.key+":"+t.value(f, pad, flow))
	}
	if flow {
		separator := t.pick(", ", " ,", ","+t.comment()+"\n"+pad)
		return t.anchor() + "{" + t.pick("", " ", "\n"+pad) + strings.Join(parts, separator) + t.pick("", " ", separator) + "}"
	}
	return strings.Join(parts, t.comment()+t.pick("\n", "\n\n", "\n# aside\n")+pad)
}

func (t *typist) file(machines [][]field) string {
	list := "machines:"
	switch indent := t.pick("", "  ", "     "); {
	case len(machines) == 0:
		list = t.pick("", "# machines:\n#  - name: x", list, list+" []", list+" ~", list+"\n  [ ]") + t.comment() + "\n"
	case t.IntN(5) == 0:
		var entries []string
		for _, m := range machines {
			entries = append(entries, t.machine(m, "    ", true))
		}
		list += " [" + t.pick("", "\n  ") + strings.Join(entries, ",\n  ") + t.pick("", ",\n") + " ]\n"
	default:
		list += " " + t.anchor() + t.comment() + "\n"
		for _, m := range machines {
			dash := indent + t.pick("- ", "-   ")
			list += dash + t.machine(m, strings.Repeat(" ", len(dash)), t.IntN(2) == 0) + t.comment() + t.pick("\n", "\n\n", "\n      # below\n")
		}
	}
	text := t.pick("", "---\n", "# top\n\n") + t.pick(head+list, list+head) + t.pick("", "\n# the end\n", "...\n", "---\n")
	text = strings.TrimSuffix(text, t.pick("", "\n"))
	return t.pick("", "\ufeff") + strings.ReplaceAll(text, "\n", t.pick("\n", "\n", "\r\n", "\r"))
}

func plainly(machines [][]field) string {
	text := "machines:\n"
	for _, m := range machines {
		for i, f := range m {
			text += map[bool]string{true: "- ", false: "  "}[i == 0] + f.key + ": " + f.value + "\n"
		}
	}
	return text
}

func machinesOf(t *testing.T, text string) []inventory.Machine {
	file, err := rackfile.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return append([]inventory.Machine{}, file.Rack.Machines...)
}

// onlyGrew reports whether before is what is left of after once some bytes are taken out.
func onlyGrew(before, after string) bool {
	for i := range len(after) {
		if before != "" && before[0] == after[i] {
			before = before[1:]
		}
	}
	return before == ""
}

func TestAnyLayoutGainsWhatWasFoundAndLosesNothing(t *testing.T) {
	for seed := range uint64(400) {
		r := &typist{Rand: rand.New(rand.NewPCG(seed, 0))}
		options := merge.Options{Inventory: true, Overwrite: seed%3 == 0}
		var ours, theirs, want [][]field
		listed := r.IntN(4)
		for i := range listed + r.IntN(3) {
			all := []field{
				{"name", fmt.Sprint("m", i)}, {"macs", fmt.Sprintf(`["52:54:00:00:00:%02x"]`, i)}, {"serial", fmt.Sprint("SN-", i)},
				{"disk", fmt.Sprintf("{serial: D%d}", i)}, {"annotations", `{note: "é # text\n# more\n\n"}`},
			}
			var own, found, merged []field
			inSource := i >= listed || r.IntN(4) > 0
			for j, f := range all {
				has, finds := i < listed && (j < 2 || r.IntN(2) == 0), inSource && (j < 2 || r.IntN(2) == 0)
				other := f
				if f.key == "serial" && r.IntN(2) == 0 {
					other.value += "-new"
				}
				if has {
					own = append(own, f)
				}
				if finds {
					found = append(found, other)
				}
				if finds && (!has || options.Overwrite) {
					merged = append(merged, other)
				} else if has {
					merged = append(merged, f)
				}
			}
			if r.Shuffle(len(own), func(a, b int) { own[a], own[b] = own[b], own[a] }); own != nil {
				ours = append(ours, own)
			}
			if want = append(want, merged); found != nil {
				theirs = append(theirs, found)
			}
		}
		before, found := r.file(ours), []byte(r.pick(plainly(theirs), r.file(theirs)))
		result, err := merge.Into("", []byte(before), found, options)
		if err != nil {
			t.Fatalf("seed %d: %v\n%s\nwith\n%s", seed, err, before, found)
		}
		after := string(result.Text)
		again, err := merge.Into("", result.Text, found, options)
		switch kept := strings.NewReplacer("[]", "", "[ ]", "", "~", "").Replace(before); {
		case !reflect.DeepEqual(machinesOf(t, after), machinesOf(t, head+plainly(want))):
			t.Errorf("other machines than\n%s", plainly(want))
		case listed > 0 && !options.Overwrite && !onlyGrew(kept, after), strings.Count(after, "磁盘") < strings.Count(before, "磁盘"):
			t.Error("text was lost")
		case strings.Contains(before, "\r\n") && strings.Count(after, "\n") != strings.Count(after, "\r\n"):
			t.Error("the line ends are mixed")
		case err != nil || string(again.Text) != after:
			t.Errorf("a second merge changes the file, or fails: %v", err)
		}
		if t.Failed() {
			t.Fatalf("seed %d: from\n%s\nwith\n%s\ncame\n%s", seed, before, found, after)
		}
	}
}
