package tools

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/cache"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
)

// A source says how to compile a program.
type source struct {
	module string   // the directory under programs/ that pins it; none if pkg has a version
	pkg    string   // its main package
	set    []string // variables for the linker to set
	cgo    bool
}

func (s source) build(ctx context.Context, name string) (string, error) {
	if s.module == "" {
		return s.buildIn(ctx, "", name)
	}
	programs, err := programsDir()
	if err != nil {
		return "", err
	}
	module := filepath.Join(programs, s.module)
	return s.compile(ctx, module, name, []any{s, os.DirFS(module)})
}

// buildIn takes a module in the cache, whose path stands for its content.
func (s source) buildIn(ctx context.Context, module, name string) (string, error) {
	return s.compile(ctx, module, name, []any{s, module})
}

func (s source) compile(ctx context.Context, module, name string, recipe []any) (string, error) {
	dir, err := cache.Get(name, recipe, func(dir string) error {
		ldflags := "-ldflags=-s -w"
		for _, variable := range s.set {
			ldflags += " -X " + variable
		}
		args := []string{"install", ldflags, s.pkg}
		if module != "" {
			args = []string{"build", "-C", module, "-buildvcs=false", "-o", filepath.Join(dir, name), ldflags, s.pkg}
		}
		cgo := "CGO_ENABLED=0"
		if s.cgo {
			cgo = "CGO_ENABLED=1"
		}
		cmd := command.New(ctx, "go", args...)
		cmd.Env = append(os.Environ(), cgo, "GOBIN="+dir, "GOWORK=off")
		_, err := command.Output(cmd)
		return err
	})
	return filepath.Join(dir, name), err
}

// ModuleDirs returns where the sources are of modules that a directory under programs/ pins.
func ModuleDirs(ctx context.Context, pinnedBy string, modules ...string) ([]string, error) {
	programs, err := programsDir()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(programs, pinnedBy)
	if err := command.Run(ctx, "go", append([]string{"-C", dir, "mod", "download"}, modules...)...); err != nil {
		return nil, err
	}
	list, err := command.Output(command.New(ctx, "go", append([]string{"-C", dir, "list", "-m", "-f={{.Dir}}"}, modules...)...))
	return strings.Split(strings.TrimSpace(list), "\n"), err
}

// programsDir finds deploy/lab/programs, which cannot be embedded because it
// holds modules. It looks above the working directory, then above the lab itself.
func programsDir() (string, error) {
	for _, start := range []func() (string, error){os.Getwd, os.Executable} {
		dir, err := start()
		if err != nil {
			return "", err
		}
		for ; dir != "/"; dir = filepath.Dir(dir) {
			programs := filepath.Join(dir, "deploy", "lab", "programs")
			if _, err := os.Stat(programs); err == nil {
				return programs, nil
			}
		}
	}
	return "", errors.New("deploy/lab/programs is not in sight; run the lab inside a Pilotlight checkout")
}
