package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// The launcher's side of docs/launchers.md.
const (
	wakeDescriptor  = 3
	eventDescriptor = 4
	maxEventBytes   = 4000
)

// job is what the supervisor asks for.
type job struct {
	mode        string
	entry       string
	files       []string
	environment []string
}

// hideDescriptors keeps the supervisor's pipes from the tools and from the program.
func hideDescriptors() {
	syscall.CloseOnExec(wakeDescriptor)
	syscall.CloseOnExec(eventDescriptor)
}

// send sends one event, cut to fit its line.
func send(format string, arguments ...any) error {
	event := strings.ReplaceAll(fmt.Sprintf(format, arguments...), "\n", " ")
	event = strings.ToValidUTF8(event[:min(len(event), maxEventBytes)], "")
	_, err := syscall.Write(eventDescriptor, []byte(event+"\n"))
	return err
}

// waitForJob joins the pool, and returns when the job is in place.
func waitForJob() (job, error) {
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		return job{}, err
	}
	if err := send("ready %d features=check", (used.Utime.Nano()+used.Stime.Nano())/1e6); err != nil {
		return job{}, err
	}
	if _, err := os.NewFile(wakeDescriptor, "wake").Read(make([]byte, 1)); err != nil {
		return job{}, errors.New("the supervisor left without giving a job")
	}
	fields, err := os.ReadFile("/sandglass/job")
	return parseJob(string(fields)), err
}

func parseJob(fields string) job {
	var parsed job
	for field := range strings.SplitSeq(fields, "\x00") {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "mode":
			parsed.mode = value
		case "entry":
			parsed.entry = value
		case "file":
			parsed.files = append(parsed.files, value)
		case "env":
			parsed.environment = append(parsed.environment, value)
		}
	}
	return parsed
}
