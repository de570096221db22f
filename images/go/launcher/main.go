// Command launcher compiles the caller's Go program with tools that started before the call, and then
// becomes that program, so that its exit code and signals are the run's own.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
)

var position = regexp.MustCompile(`^(.+?):(\d+)(?::(\d+))?: (.*)`)

func main() {
	if err := launch(); err != nil {
		fmt.Fprintln(os.Stderr, "the Go launcher failed:", err)
		os.Exit(1)
	}
}

func launch() error {
	hideDescriptors()
	// Go would otherwise start a thread for each of the node's processors.
	if os.Getenv("GOMAXPROCS") == "" {
		os.Setenv("GOMAXPROCS", os.Getenv("SANDGLASS_CPUS"))
	}
	builder, err := newBuilder()
	if err != nil {
		return err
	}
	job, err := waitForJob()
	if err != nil {
		return err
	}
	if job.mode != "run" && job.mode != "check" {
		if err := send("rejected Go's launcher has no mode %q", job.mode); err != nil {
			return err
		}
		os.Exit(1)
	}

	var failure buildError
	if err := builder.build(job.entry, job.files); errors.As(err, &failure) {
		if err := report(failure, job.entry); err != nil {
			return err
		}
		os.Exit(1)
	} else if err != nil || job.mode == "check" {
		return err
	}
	for _, variable := range job.environment {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return syscall.Exec(binary, []string{"main"}, os.Environ())
}

// report shows the errors, and sends a diagnostic for each.
func report(failure buildError, entry string) error {
	fmt.Fprint(os.Stderr, string(failure))
	for line := range strings.Lines(string(failure)) {
		// An indented line explains the error above it.
		if strings.HasPrefix(line, "\t") {
			continue
		}
		if err := send("diagnostic %s", diagnostic(strings.TrimSpace(line), entry)); err != nil {
			return err
		}
	}
	return nil
}

// diagnostic turns a line of a tool's output into "LINE COLUMN MESSAGE".
func diagnostic(line, entry string) string {
	match := position.FindStringSubmatch(line)
	if match == nil {
		return "0 0 " + line
	}
	file, row, column, message := match[1], match[2], cmp.Or(match[3], "0"), match[4]
	if file != entry {
		message = strings.TrimPrefix(file, workspace+"/") + ": " + message
	}
	return row + " " + column + " " + message
}
