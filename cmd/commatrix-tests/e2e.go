package main

import (
	"github.com/spf13/pflag"

	"github.com/commatrix-tests/commatrix-tests/internal/gate"
)

// e2eFlags is the flags that name the e2e tests to run under the rules.
type e2eFlags struct {
	command string
}

func (f *e2eFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.command, "e2e-command", "",
		"Shell `command` to run under the rules, which must write JUnit under $ARTIFACT_DIR")
}

// given returns the flag that asks for e2e tests, or "".
func (f *e2eFlags) given() string {
	if f.command == "" {
		return ""
	}
	return "--e2e-command"
}

// resolve puts the tests into the options.
func (f *e2eFlags) resolve(opts *gate.Options) error {
	opts.E2ECommand = f.command
	return nil
}
