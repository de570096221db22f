package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

const toolchain = "/opt/go"

// tool is a compiler or linker that has started and waits for its arguments. Both can read them from a
// "response file"; with a pipe for that file, their start-up is over before the call comes.
type tool struct {
	command   *exec.Cmd
	arguments io.WriteCloser
	output    bytes.Buffer
}

func startTool(name string) (*tool, error) {
	started := &tool{command: exec.Command(toolchain+"/"+name, "@/dev/stdin")}
	// A tool is short-lived, so it collects garbage only when memory is getting short.
	started.command.Env = append(os.Environ(), "GOGC=off", "GOMEMLIMIT=160MiB")
	started.command.Stdout = &started.output
	started.command.Stderr = &started.output
	var err error
	if started.arguments, err = started.command.StdinPipe(); err != nil {
		return nil, err
	}
	return started, started.command.Start()
}

// run gives the tool its arguments and waits for it. What it says against the code is a buildError.
func (t *tool) run(arguments ...string) error {
	escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	var lines strings.Builder
	for _, argument := range arguments {
		lines.WriteString(escape.Replace(argument) + "\n")
	}
	_, err := io.WriteString(t.arguments, lines.String())
	if err = errors.Join(err, t.arguments.Close(), t.command.Wait()); err == nil {
		return nil
	}
	if t.output.Len() > 0 {
		return buildError(t.output.String())
	}
	return fmt.Errorf("%s: %w", t.command.Path, err)
}
