package butane

import (
	"reflect"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// sugar is what Butane adds to one of Ignition's structs. Its tagged fields are
// decoded from the same mapping as the struct; expand then applies them.
type sugar interface {
	expand(t *translator, at *origin)
}

func sugarFor(v reflect.Value) sugar {
	switch to := v.Addr().Interface().(type) {
	case *types.Config:
		return &headerSugar{}
	case *types.Resource:
		return &resourceSugar{to: to}
	case *types.Storage:
		return &storageSugar{to: to}
	case *types.Filesystem:
		return &filesystemSugar{to: to}
	case *types.Luks:
		return &luksSugar{to: to}
	case *types.PasswdUser:
		return &userSugar{to: to}
	case *types.Unit:
		return &unitSugar{contents: &to.Contents}
	case *types.Dropin:
		return &unitSugar{contents: &to.Contents}
	}
	return nil
}

// headerSugar only makes its keys known; readHeader has acted on them.
type headerSugar struct {
	Variant string `json:"variant"`
	Version string `json:"version"`
}

func (*headerSugar) expand(*translator, *origin) {}

type luksSugar struct{ to *types.Luks }

func (s *luksSugar) expand(t *translator, at *origin) {
	if !reflect.ValueOf(s.to.Clevis).IsZero() {
		t.errorf(at.child("clevis"), `the flatcar variant has no clevis; unlock the volume with "key_file"`)
		s.to.Clevis = types.Clevis{}
	}
}

type userSugar struct {
	KeyFiles []string `json:"sshAuthorizedKeysLocal"`
	to       *types.PasswdUser
}

func (s *userSugar) expand(t *translator, at *origin) {
	for i, name := range s.KeyFiles {
		from := at.child("sshAuthorizedKeysLocal").childItem(i)
		text, _ := t.readText(name, from)
		for key := range strings.SplitSeq(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
			if key != "" && t.spend(yamldoc.Size{Values: 1}, from) {
				at.child("sshAuthorizedKeys").adoptItem(len(s.to.SSHAuthorizedKeys), from.generating("a line of "+name))
				s.to.SSHAuthorizedKeys = append(s.to.SSHAuthorizedKeys, types.SSHAuthorizedKey(key))
			}
		}
	}
}

// unitSugar serves both units and drop-ins.
type unitSugar struct {
	Local    *string `json:"contentsLocal"`
	contents **string
}

func (s *unitSugar) expand(t *translator, at *origin) {
	if s.Local == nil {
		return
	}
	from := at.child("contentsLocal")
	if *s.contents != nil {
		t.errorf(from, `"contents" is set too; keep one of the two`)
	} else if *s.Local != "" {
		if text, ok := t.readText(*s.Local, from); ok {
			*s.contents = &text
			at.adopt("contents", from)
		}
	}
}
