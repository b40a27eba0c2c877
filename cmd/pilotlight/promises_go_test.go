package main

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/pilotlight/pilotlight/"

func TestPromisedGoClient(t *testing.T) {
	list := exec.Command("go", "list", "-export", "-deps", "-f={{.ImportPath}} {{.Export}}", module+"server/client")
	list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	listing, err := list.Output()
	check(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })

	// Imported first, the inventory is whole, with the constants that the client does not use.
	_, err = compiled.Import(module + "inventory")
	check(t, err)
	client, err := compiled.Import(module + "server/client")
	check(t, err)
	for _, dir := range []string{"server/client", "inventory"} {
		_, _ = os.ReadDir("../../" + dir) // So that a change there is not answered from the test cache.
	}
	api := goAPI{names{}, map[*types.Named]bool{}}
	for _, name := range client.Scope().Names() {
		api.addObject("server/client", client.Scope().Lookup(name), true)
	}
	api.keep(t, "go.txt")
}

// goAPI holds the client's names, and the fields and constants of each type that its calls lead to.
type goAPI struct {
	names
	followed map[*types.Named]bool
}

// addObject adds an exported name with its type and, if it is a type itself, its fields.
func (a goAPI) addObject(parent string, object types.Object, withMethods bool) {
	if !object.Exported() {
		return
	}
	at := parent + "." + object.Name()
	if _, isType := object.(*types.TypeName); !isType {
		a.add("%s %s", at, spell(object.Type()))
		a.follow(object.Type())
		return
	}
	if fields, isStruct := object.Type().Underlying().(*types.Struct); isStruct {
		a.add("%s struct", at)
		a.addFields(at, fields)
	} else {
		a.add("%s type %s", at, spell(object.Type().Underlying()))
		a.follow(object.Type().Underlying())
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if withMethods {
			a.addObject(at, method.Obj(), false)
		}
	}
}

func (a goAPI) addFields(at string, fields *types.Struct) {
	for field := range fields.Fields() {
		a.addObject(at, field, false)
		if promoted, isStruct := field.Type().Underlying().(*types.Struct); isStruct && field.Embedded() && !field.Exported() {
			a.addFields(at, promoted)
		}
	}
}

// follow adds the inventory's types that t is made of.
func (a goAPI) follow(t types.Type) {
	switch t := types.Unalias(t).(type) {
	case interface{ Elem() types.Type }:
		a.follow(t.Elem())
	case *types.Signature:
		for _, v := range slices.AppendSeq(slices.Collect(t.Params().Variables()), t.Results().Variables()) {
			a.follow(v.Type())
		}
	case *types.Named:
		pkg := t.Obj().Pkg()
		if pkg == nil || pkg.Path() != module+"inventory" || a.followed[t] {
			return
		}
		a.followed[t] = true
		a.addObject("inventory", t.Obj(), false)
		for _, name := range pkg.Scope().Names() {
			if constant, ok := pkg.Scope().Lookup(name).(*types.Const); ok && constant.Type() == t {
				a.addObject("inventory", constant, false)
			}
		}
	}
}

// spell leaves out the names of parameters, which no caller depends on.
func spell(t types.Type) string {
	signature, isFunc := t.(*types.Signature)
	if !isFunc {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var each []string
		for v := range tuple.Variables() {
			each = append(each, spell(v.Type()))
		}
		return strings.Join(each, ", ")
	}
	parameters := list(signature.Params())
	if signature.Variadic() {
		parameters += "..."
	}
	return "func(" + parameters + ") (" + list(signature.Results()) + ")"
}
