package conformance

import (
	"context"
	"flag"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/formatter"
	"github.com/onsi/ginkgo/v2/types"
	"github.com/onsi/gomega"
	"k8s.io/kubernetes/test/e2e/framework"

	"github.com/commatrix-tests/commatrix-tests/internal/finding"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/gate"
	"github.com/commatrix-tests/commatrix-tests/internal/suite/report"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

const (
	startEntry   = "started"
	verdictEntry = "verdict"
	checkedEntry = "checked"
	stoppedEntry = "stopped"
	unmetEntry   = "unmet"
	// gracePeriod is how long an interrupted spec gets to end, which includes ending the user's command.
	gracePeriod = time.Minute
	// never replaces Ginkgo's limit of an hour: the context ends the run.
	never = 365 * 24 * time.Hour
)

// These are set for the one run of a process, as the framework's TestContext is.
var (
	run       *gate.Run
	execution struct {
		// ctx ends at an interrupt, or when the run's time is up.
		ctx     context.Context
		planned map[string]Planned
		record  func(report.Result)
	}
)

var _ = framework.SIGDescribe(sig)(product, ginkgo.Ordered, ginkgo.ContinueOnFailure, func() {
	ginkgo.BeforeEach(begin)
	ginkgo.ReportAfterEach(end)

	phase := func(p Phase, body func()) {
		labels := ginkgo.Label(string(p))
		if p.Disruptive() {
			labels = append(labels, "Disruptive")
		}
		ginkgo.Context(string(p)+":", labels, ginkgo.AroundNode(inRun), body)
	}
	phase(Validation, func() {
		describeMatrix(current)
		itIsNoWiderThanTheBaseline()
	})
	phase(Perimeter, describePerimeter)
	phase(Firewall, describeFirewall)
	phase(E2E, describeE2E)
	phase(Upgrade, describeUpgrade)
})

func begin() {
	ginkgo.AddReportEntry(startEntry, ginkgo.ReportEntryVisibilityNever)
	if why := execution.planned[specOf(ginkgo.CurrentSpecReport()).Name()].Skip; why != "" {
		ginkgo.Skip(why)
	}
	if cause := context.Cause(execution.ctx); cause != nil {
		needed(gate.NeedTime.Failed(fmt.Errorf("not run: %w", cause)))
	}
}

// inRun gives a spec the run's context, since what it sets up must last for later specs.
func inRun(spec context.Context, body func(context.Context)) {
	defer run.Enter()()
	defer func() {
		if cause := context.Cause(execution.ctx); cause != nil {
			ginkgo.AddReportEntry(stoppedEntry, cause.Error(), ginkgo.ReportEntryVisibilityNever)
		}
	}()
	body(runContext{execution.ctx, spec})
}

// runContext is the run's context, through which Ginkgo still finds its own.
type runContext struct {
	context.Context
	spec context.Context
}

func (c runContext) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.spec.Value(key)
}

func end(done ginkgo.SpecReport) {
	// Ginkgo also reports the specs that it only lists, or leaves out.
	if reached(done, startEntry) {
		execution.record(resultOf(execution.planned[specOf(done).Name()], done))
	}
}

// Execute runs the plan through Ginkgo, in order and going on after failures, and calls record as each spec ends.
// A spec that an interrupt kept from starting is not recorded. Ginkgo's own account goes to log. It works once in a
// process.
func Execute(ctx context.Context, r *gate.Run, plan Plan, log io.Writer, record func(report.Result)) {
	run, execution.ctx, execution.planned, execution.record = r, ctx, map[string]Planned{}, record
	focus := []string{"^$"} // or an empty plan would run every spec
	for _, spec := range plan {
		execution.planned[spec.Name()] = spec
		focus = append(focus, " "+string(spec.Phase)+": +"+regexp.QuoteMeta(spec.Claim)+"$")
	}

	// Registering the framework's flags is what sets its defaults. Nobody parses them.
	unused := flag.NewFlagSet("e2e", flag.ContinueOnError)
	framework.RegisterCommonFlags(unused)
	framework.RegisterClusterFlags(unused)
	// With no host, the framework would write the pod's own credentials to a file and take those.
	framework.TestContext.Host, framework.TestContext.KubeConfig = run.Place(), ""
	framework.TestContext.Provider = "skeleton"
	formatter.ColorableStdOut = log
	framework.AfterReadingAllFlags(&framework.TestContext)

	suiteConfig, reporterConfig := ginkgo.GinkgoConfiguration()
	suiteConfig.Timeout, suiteConfig.GracePeriod, reporterConfig.NoColor = never, gracePeriod, true
	suiteConfig.FocusStrings = focus
	gomega.RegisterFailHandler(framework.Fail)
	ginkgo.RunSpecs(judgedElsewhere{}, suiteName, suiteConfig, reporterConfig)
}

// judgedElsewhere ignores Ginkgo's verdict, which knows neither informing specs nor the teardown.
type judgedElsewhere struct{}

func (judgedElsewhere) Fail() {}

func reached(done ginkgo.SpecReport, entry string) bool {
	return slices.ContainsFunc(done.ReportEntries, func(e types.ReportEntry) bool { return e.Name == entry })
}

func resultOf(spec Planned, done ginkgo.SpecReport) report.Result {
	result := spec.Result(report.Failed, done.Failure.Message)
	result.Started, result.Seconds = done.StartTime, report.Seconds(done.RunTime)
	if at := done.Failure.Location; at.FileName != "" {
		result.Location = fmt.Sprintf("%s:%d", path.Base(at.FileName), at.LineNumber)
	}
	var unmet report.Stop
	stopped := ""
	for _, entry := range done.ReportEntries {
		if found, ok := entry.GetRawValue().(finding.Verdict); ok {
			result.Add(found)
		} else if stop, ok := entry.GetRawValue().(report.Stop); ok {
			unmet = stop
		} else if entry.Name == stoppedEntry {
			stopped = entry.StringRepresentation()
		}
	}
	if stopped != "" && done.State != types.SpecStateInterrupted { // whatever it found may only follow from that
		result.Message = "not finished: " + stopped
		return result
	}
	switch done.State {
	case types.SpecStatePassed:
		if result.Message = "the spec checked nothing"; reached(done, checkedEntry) {
			result.State, result.Message, result.Informing, result.Checked = report.Passed, "", spec.Informing, true
		}
	case types.SpecStateSkipped:
		result.State, result.Message = report.Skipped, spec.Skip
	case types.SpecStateInterrupted:
		result.Message = "not finished: the run was interrupted"
	case types.SpecStatePanicked:
		result.Message = fmt.Sprintf("panic: %s\n%s", done.Failure.ForwardedPanic, done.Failure.Location.FullStackTrace)
	case types.SpecStateFailed:
		result.Checked, result.Stop = reached(done, checkedEntry), unmet
		// Only a finding can merely inform. An informing spec that could not check has failed like any other.
		result.Informing = spec.Informing && result.Checked &&
			!slices.ContainsFunc(result.Findings, func(f matrix.Finding) bool { return f.Kind == matrix.Unknown })
	}
	return result
}
