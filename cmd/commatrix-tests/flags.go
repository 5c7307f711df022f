package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/commatrix-tests/commatrix-tests/internal/cli"
	"github.com/commatrix-tests/commatrix-tests/internal/debugpod"
	"github.com/commatrix-tests/commatrix-tests/internal/documented"
	"github.com/commatrix-tests/commatrix-tests/internal/gate"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrixfile"
	"github.com/commatrix-tests/commatrix-tests/test/conformance"
)

const (
	defaultConfirmWithin = 90 * time.Second
	// minConfirmWithin leaves room for the probes that come before a confirmation.
	minConfirmWithin = 10 * time.Second
	// defaultTimeout fits a real e2e suite and a real upgrade.
	defaultTimeout = 8 * time.Hour
)

// nodeFlags is the flags of every command that puts pods on nodes.
type nodeFlags struct {
	connection  kube.Flags
	options     gate.Options
	yes, dryRun bool
}

func (f *nodeFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.options.DebugImage, "debug-image", debugpod.DefaultImage,
		"The `image` of all pods; it needs sh, cat and chroot")
	flags.StringVar(&f.options.AgentPath, "agent", "", "The agent's `file` (default: the one beside this program)")
	flags.BoolVarP(&f.yes, "yes", "y", false, "Do not ask before the first change")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Print the cluster and the plan, and change nothing")
	f.options.ConfirmWithin = defaultConfirmWithin
}

// runFlags is the flags of "run".
type runFlags struct {
	nodeFlags
	matrix cli.MatrixFlags
	files  cli.FileFlags

	suites, focus, skip, documented, testPorts []string
	matrixFile, output                         string
	exact, strict, noPersist                   bool
	timeout                                    time.Duration
}

func (f *runFlags) addTo(flags *pflag.FlagSet) {
	o := &f.options
	flags.StringSliceVar(&f.suites, "suite", nil,
		"The `suites` to run, joined with commas: validation, firewall, e2e, upgrade, or conformance for all")
	flags.StringArrayVar(&f.focus, "focus", nil, "Run only the specs whose names match this `regexp`; can be repeated")
	flags.StringArrayVar(&f.skip, "skip", nil, "Leave out the specs whose names match this `regexp`; can be repeated")
	flags.StringVar(&o.ArtifactDir, "artifact-dir", "",
		"The `directory` for reports (default $ARTIFACT_DIR, else artifacts)")
	flags.StringArrayVar(&f.documented, "documented", nil,
		"A `file` of the documented matrix, in place of the embedded one; can be repeated")
	flags.BoolVar(&f.exact, "exact", false, "Fail also when a required documented port is not in use")
	flags.BoolVar(&f.strict, "strict", false, "Fail also for a skipped spec, and for an add-on without a document")
	flags.StringVar(&o.E2ECommand, "e2e-command", "",
		"Shell `command` to run under the rules, after the built-in e2e specs")
	flags.StringVar(&o.UpgradeCommand, "upgrade-command", "",
		"Shell `command` that upgrades the cluster, and waits for it")
	flags.StringSliceVar(&f.testPorts, "test-ports", nil,
		"More `ports` to open for the tests alone, as in tcp/10180,udp/8081")
	flags.BoolVar(&o.KeepFirewall, "keep-firewall", false, "Leave the rules in force at the end")
	flags.StringVar(&f.matrixFile, "matrix", "",
		"Render the rules from this `file`; the specs still expect the live matrix")
	flags.StringVar(&o.ForRelease, "for-release", "", "Also open what the document adds by this `release`, such as 4.22")
	flags.BoolVar(&o.Force, "force", false, "Try rules that close the API server, the kubelet, etcd or the pod network")
	flags.DurationVar(&o.ConfirmWithin, "confirm-within", defaultConfirmWithin,
		"How long a node keeps rules that have not been confirmed")
	flags.BoolVar(&f.noPersist, "no-persist", false, "Do not load the rules again when a node reboots")
	flags.DurationVar(&f.timeout, "timeout", defaultTimeout, "Stop the specs after this long; the teardown still runs")
	flags.StringVarP(&f.output, "output", "o", "text", "The `format` of the verdict on standard output: text or json")
	f.matrix.AddTo(flags)
	f.files.AddTo(flags)
	f.nodeFlags.addTo(flags)
	f.connection.AddTo(flags)
}

func (f *runFlags) artifactDir() string {
	return cmp.Or(f.options.ArtifactDir, os.Getenv("ARTIFACT_DIR"), "artifacts")
}

// selection reads the flags that choose specs.
func (f *runFlags) selection() (sel conformance.Selection, err error) {
	sel = conformance.Selection{
		Exact: f.exact, HasE2ECommand: f.options.E2ECommand != "", HasUpgrade: f.options.UpgradeCommand != "",
		NoSockets: len(f.files.From) > 0 && len(f.files.Sockets) == 0,
	}
	if sel.Phases, err = conformance.ParseSuites(f.suites); err != nil {
		return sel, err
	}
	if sel.Focus, err = compile("--focus", f.focus); err != nil {
		return sel, err
	}
	if sel.Skip, err = compile("--skip", f.skip); err != nil {
		return sel, err
	}
	upgrades := slices.Contains(sel.Phases, conformance.Upgrade)
	switch {
	case len(sel.Phases) == 0:
		return sel, errors.New("name what to run: --suite validation changes no rule, and --suite conformance is everything")
	case f.output != "text" && f.output != "json":
		return sel, fmt.Errorf("--output %q is neither text nor json", f.output)
	case len(f.files.From)+len(f.files.Sockets) > 0 && !slices.Equal(sel.Phases, conformance.Phases[:1]):
		return sel, errors.New("--from and --sockets serve only --suite validation: the others need the nodes themselves")
	// A command that is silently not run would let its user believe in a test that never happened.
	case sel.HasUpgrade && !upgrades:
		return sel, errors.New("--upgrade-command would not run: add the upgrade suite to --suite")
	case sel.HasE2ECommand && !slices.Contains(sel.Phases, conformance.E2E) && !sel.HasUpgrade:
		return sel, errors.New("--e2e-command would not run: add the e2e suite to --suite, or give an upgrade")
	}
	return sel, nil
}

func compile(flag string, patterns []string) ([]*regexp.Regexp, error) {
	var compiled []*regexp.Regexp
	for _, pattern := range patterns {
		expression, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		if pattern != "" { // an unset variable in a CI script means no filter
			compiled = append(compiled, expression)
		}
	}
	return compiled, nil
}

// resolve reads the files that the flags name, and checks the other values.
func (f *runFlags) resolve(ctx context.Context) (opts gate.Options, err error) {
	opts = f.options
	opts.ArtifactDir, opts.Persist, opts.Strict = f.artifactDir(), !f.noPersist, f.strict
	if err := readEnvironment(&opts); err != nil {
		return opts, err
	}
	if opts.Derive, opts.Rules, err = f.matrix.Resolve(); err != nil {
		return opts, err
	}
	if opts.Documents, err = documented.NewSource(f.documented); err != nil {
		return opts, fmt.Errorf("--documented: %w", err)
	}
	if f.matrixFile != "" {
		m, err := matrixfile.ReadFile(f.matrixFile, matrixfile.ReadOptions{})
		if err != nil {
			return opts, fmt.Errorf("--matrix: %w", err)
		}
		opts.RulesFrom = &m
	}
	for _, text := range f.testPorts {
		flow, err := matrix.ParseFlow(text)
		if err == nil && !flow.Protocol.HasPorts() {
			err = fmt.Errorf("%s has no ports", flow.Protocol)
		}
		if err != nil {
			return opts, fmt.Errorf("--test-ports: %w", err)
		}
		opts.TestPorts = opts.TestPorts.Union(matrix.New(flow))
	}
	switch _, err := version.ParseGeneric(opts.ForRelease); {
	case opts.ForRelease != "" && err != nil:
		return opts, fmt.Errorf("--for-release %q is not a release such as 4.22", opts.ForRelease)
	case opts.ConfirmWithin < minConfirmWithin:
		return opts, fmt.Errorf("--confirm-within %s is too short to confirm anything: give %s or more",
			opts.ConfirmWithin, minConfirmWithin)
	case f.timeout <= 0:
		return opts, fmt.Errorf("--timeout %s leaves no time for any spec", f.timeout)
	}
	opts.Files, err = f.files.Resolve(ctx)
	return opts, err
}

// inputs returns the files that the run reads.
func (f *runFlags) inputs() []string {
	return slices.Concat(f.matrix.Files(), f.files.Files(), f.documented, []string{f.matrixFile, os.Getenv(excusedFile)})
}
