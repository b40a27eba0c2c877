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

func TestPromisedGoNames(t *testing.T) {
	const module = "github.com/pilotlight/pilotlight/"
	list := exec.Command("go", "list", "-export", "-deps", "-f={{.ImportPath}} {{.Export}}", ".")
	list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	listing, err := list.Output()
	check(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })

	n := names{}
	for path := range exports {
		dir, ours := strings.CutPrefix(path, module)
		if !ours || slices.Contains(strings.Split(dir, "/"), "internal") || strings.HasPrefix(dir, "cmd/") {
			continue
		}
		_, _ = os.ReadDir("../../" + dir) // So that a change there is not answered from the test cache.
		pkg, err := compiled.Import(path)
		check(t, err)
		for _, name := range pkg.Scope().Names() {
			n.addObject(dir, pkg.Scope().Lookup(name))
		}
	}
	n.keep(t, "go.txt")
}

// addObject adds an exported name with its type and, if it is a type itself, its fields and methods.
func (n names) addObject(parent string, object types.Object) {
	if !object.Exported() {
		return
	}
	at := parent + "." + object.Name()
	if _, isType := object.(*types.TypeName); !isType {
		n.add("%s %s", at, spell(object.Type()))
		return
	}
	if fields, isStruct := object.Type().Underlying().(*types.Struct); isStruct {
		n.add("%s struct", at)
		n.addFields(at, fields)
	} else {
		n.add("%s type %s", at, spell(object.Type().Underlying()))
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		n.addObject(at, method.Obj())
	}
}

func (n names) addFields(at string, fields *types.Struct) {
	for field := range fields.Fields() {
		n.addObject(at, field)
		if promoted, isStruct := field.Type().Underlying().(*types.Struct); isStruct && field.Embedded() && !field.Exported() {
			n.addFields(at, promoted)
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
