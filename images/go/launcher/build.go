package main

import (
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	workspace = "/data"
	scratch   = "/tmp/.go-build"
	importcfg = scratch + "/importcfg"
	binary    = "/tmp/.go-main"
)

// buildError is what is wrong with the caller's code, as lines of "FILE:LINE:COLUMN: MESSAGE".
type buildError string

func (e buildError) Error() string { return string(e) }

// builder does the little of `go build` that a program without dependencies needs. The go command would
// spend most of a run on proving that the standard library is up to date.
type builder struct {
	compiler, linker *tool
	// The source files in each folder of the additional files. The main package's is ".".
	folders map[string][]string
	// The archive of each import path. It is empty while the package is being compiled.
	archives map[string]string
	compiled int
}

func newBuilder() (*builder, error) {
	b := &builder{folders: map[string][]string{}, archives: map[string]string{}}
	standard, err := os.ReadFile(toolchain + "/importcfg")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(standard)) {
		name, archive, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "packagefile "), "=")
		b.archives[name] = archive
	}
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return nil, err
	}
	if b.compiler, err = startTool("compile"); err != nil {
		return nil, err
	}
	b.linker, err = startTool("link")
	return b, err
}

// build compiles and links the entry point with the additional Go files.
func (b *builder) build(entry string, files []string) error {
	// What is left would count against the program's /tmp.
	defer os.RemoveAll(scratch)
	b.folders["."] = []string{entry}
	for _, file := range files {
		if strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go") {
			b.folders[path.Dir(file)] = append(b.folders[path.Dir(file)], filepath.Join(workspace, file))
		}
	}
	if err := b.compile("main", "."); err != nil {
		return err
	}
	// Debug information is most of the linker's work, and stack traces do not need it.
	return b.linker.run("-importcfg", importcfg, "-buildmode=exe", "-s", "-w", "-o", binary, b.archives["main"])
}

// compile compiles the package in folder, after the caller's other packages that it imports.
func (b *builder) compile(importPath, folder string) error {
	b.archives[importPath] = ""
	for _, file := range b.folders[folder] {
		if err := b.compileImports(file, folder == "."); err != nil {
			return err
		}
	}
	if err := b.writeImportcfg(); err != nil {
		return err
	}
	compiler := b.compiler
	if folder != "." {
		var err error
		if compiler, err = startTool("compile"); err != nil {
			return err
		}
	}
	archive := fmt.Sprintf("%s/%d.a", scratch, b.compiled)
	b.compiled++
	b.archives[importPath] = archive
	flags := []string{"-p", importPath, "-importcfg", importcfg, "-complete", "-dwarf=false", "-pack", "-o", archive}
	return compiler.run(append(flags, b.folders[folder]...)...)
}

func (b *builder) compileImports(file string, isMain bool) error {
	positions := token.NewFileSet()
	parsed, err := parser.ParseFile(positions, file, nil, parser.ImportsOnly)
	if err != nil {
		// The compiler meets the same error, and words it better.
		return nil
	}
	fail := func(at token.Pos, format string, arguments ...any) error {
		return buildError(fmt.Sprintf("%s: %s\n", positions.Position(at), fmt.Sprintf(format, arguments...)))
	}
	if isMain && parsed.Name.Name != "main" {
		return fail(parsed.Name.Pos(), "package %s cannot be run: it must be package main", parsed.Name.Name)
	}
	for _, spec := range parsed.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		archive, known := b.archives[importPath]
		if importPath == "unsafe" || archive != "" {
			continue
		}
		if known {
			return fail(spec.Path.Pos(), "import cycle not allowed: %s", importPath)
		}
		folder, found := b.folderOf(importPath)
		if !found {
			return fail(spec.Path.Pos(), "package %s is not in the standard library or the additional files", importPath)
		}
		if err := b.compile(importPath, folder); err != nil {
			return err
		}
	}
	return nil
}

// folderOf finds the folder that an import path ends with, so that any module name works without a go.mod.
func (b *builder) folderOf(importPath string) (string, bool) {
	for rest, more := importPath, true; more; _, rest, more = strings.Cut(rest, "/") {
		if rest != "." && b.folders[rest] != nil {
			return rest, true
		}
	}
	return "", false
}

func (b *builder) writeImportcfg() error {
	var lines strings.Builder
	for importPath, archive := range b.archives {
		if archive != "" {
			fmt.Fprintf(&lines, "packagefile %s=%s\n", importPath, archive)
		}
	}
	return os.WriteFile(importcfg, []byte(lines.String()), 0o600)
}
