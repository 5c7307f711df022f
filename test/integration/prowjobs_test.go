//go:build linux

package integration

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/internal/suite/driver"
	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
	"github.com/commatrix-tests/commatrix-tests/test/prereq"
)

// stockSteps is what we use of openshift/release's own registry, each with those of its parameters and dependencies
// that we set.
var stockSteps = map[prowLink][]string{
	{Chain: "ipi-conf-aws"}:              nil,
	{Chain: "ipi-conf-gcp"}:              nil,
	{Ref: "ovn-conf"}:                    nil,
	{Ref: "single-node-conf-aws"}:        nil,
	{Ref: "single-node-conf-gcp"}:        nil,
	{Ref: "single-node-conf-e2e"}:        nil,
	{Chain: "ipi-install"}:               nil,
	{Chain: "ipi-install-stableinitial"}: {"OPENSHIFT_INSTALL_RELEASE_IMAGE_OVERRIDE"},
	{Chain: "gather-network"}:            nil,
	{Chain: "gather-core-dump"}:          nil,
	{Chain: "ipi-deprovision"}:           nil,
	{Chain: "baremetalds-ofcir-pre"}:     {"DEVSCRIPTS_CONFIG", "DEVSCRIPTS_TARGET", "OPENSHIFT_INSTALL_RELEASE_IMAGE"},
	{Chain: "baremetalds-ofcir-post"}:    nil,
}

func TestProwReferencesResolve(t *testing.T) {
	g, p := NewWithT(t), readProwFiles(t)
	unused := maps.Clone(p.workflows)
	for _, job := range p.jobs {
		delete(unused, job.Steps.Workflow)
		steps, post := job.workflow.Steps, p.flatten(job.workflow.Steps.Post)
		g.Expect(steps.Test).To(ConsistOf(prowLink{Ref: testStep}), job.As)
		g.Expect(post[0]).To(Equal(prowLink{Ref: cleanupStep}), "%s must clean up before it gathers", job.As)
		g.Expect(post[len(post)-1].Chain).To(BeElementOf("ipi-deprovision", "baremetalds-ofcir-post"), job.As)
		g.Expect(steps.AllowBestEffort).To(BeTrue(), job.As)

		var declared []string
		for _, link := range p.flatten(slices.Concat(steps.Pre, steps.Test, steps.Post)) {
			if _, ours := p.refs[link.Ref]; !ours {
				g.Expect(stockSteps).To(HaveKey(link), job.As)
			}
			declared = slices.AppendSeq(append(declared, stockSteps[link]...), maps.Keys(p.parameters(job, link.Ref)))
		}
		for _, set := range []map[string]string{steps.Env, steps.Dependencies, job.Steps.Env} {
			g.Expect(declared).To(ContainElements(slices.Collect(maps.Keys(set))), job.As)
		}
	}
	g.Expect(unused).To(BeEmpty())
}

func TestProwStepsDeclareWhatTheirScriptsRead(t *testing.T) {
	g, p := NewWithT(t), readProwFiles(t)
	fromProw := []string{"ARTIFACT_DIR", "SHARED_DIR", "KUBECONFIG", "CLUSTER_PROFILE_DIR", "CLUSTER_TYPE", "HOME"}
	for name, ref := range p.refs {
		var declared, used []string
		for _, parameter := range ref.Env {
			g.Expect(parameter.Default).NotTo(BeNil(), parameter.Name)
			g.Expect(read(t, "../../docs/guides/prow.md")).To(ContainSubstring("| `" + parameter.Name + "` |"))
			declared = append(declared, parameter.Name)
		}
		for _, dependency := range ref.Dependencies {
			declared = append(declared, dependency.Env)
		}
		for _, match := range regexp.MustCompile(`\$\{?([A-Z][A-Z0-9_]+)`).FindAllStringSubmatch(p.scripts[name], -1) {
			if !slices.Contains(slices.Concat(fromProw, used), match[1]) {
				used = append(used, match[1])
			}
		}
		g.Expect(used).To(ConsistOf(declared), name)
		g.Expect(ref.Resources.Requests).NotTo(BeEmpty(), name)
	}
}

func TestProwJobsGetTheImageThatIsPromoted(t *testing.T) {
	g, p := NewWithT(t), readProwFiles(t)
	var promoted []prowImage
	for _, config := range p.configs {
		for _, image := range config.Images.Items {
			for base, input := range image.Inputs {
				g.Expect(config.BaseImages).To(HaveKey(base))
				g.Expect(read(t, "../..", image.File)).To(ContainSubstring("\nFROM " + input.As[0] + " "))
			}
			to := config.Promotion.To[0]
			promoted = append(promoted, prowImage{to.Namespace, to.Name, image.To})
		}
	}
	base := p.refs[cleanupStep].From
	g.Expect(p.refs[testStep].Dependencies).To(ContainElement(HaveField("Name", "pipeline:"+base)))
	g.Expect(p.refs[testStep].From).To(Equal("tests"), "openshift-tests must be the payload's")
	for _, job := range p.jobs {
		g.Expect(promoted).To(ContainElement(job.config.BaseImages[base]), job.As)
	}
}

// Sippy takes all that it knows of a job from its name, so the name must say what the job installs.
func TestProwJobNamesSayWhatTheJobsDo(t *testing.T) {
	g, p := NewWithT(t), readProwFiles(t)
	misread := `-(disruptive|rollback|recovery|serial|rt|arm|multi|upi|agent|qe|virt|proxy|ipv6|compact|ocl|ipsec)`
	shape := regexp.MustCompile(`^e2e-(aws|gcp|metal)(-ipi)?-ovn(-single-node)?-network-flow-matrix(-upgrade)?$`)
	var kinds []string
	for _, job := range p.jobs {
		g.Expect(job.name).To(And(HavePrefix("periodic-ci-openshift-"), Not(MatchRegexp(misread))))
		g.Expect(job.As).To(MatchRegexp(shape.String()))
		g.Expect(len(job.As)).To(BeNumerically("<=", 61), "ci-operator's limit")
		g.Expect(strings.Fields(job.Cron)).To(HaveLen(5))
		parts, steps := shape.FindStringSubmatch(job.As), job.workflow.Steps
		platform, single := parts[1], parts[3] != ""
		kinds = append(kinds, platform+parts[3]+parts[4])

		g.Expect(job.Steps.ClusterProfile).To(HaveSuffix("-" + platform))
		g.Expect(steps.Pre[0].Chain).To(ContainSubstring(platform), job.As)
		g.Expect(slices.Contains(job.Capabilities, "intranet")).To(Equal(platform == "metal"), job.As)
		g.Expect(slices.Contains(steps.Pre, prowLink{Ref: "single-node-conf-" + platform}) ||
			strings.Contains(steps.Env["DEVSCRIPTS_CONFIG"], "NUM_MASTERS=1\n")).To(Equal(single), job.As)

		releases := []string{job.release("latest")}
		if job.upgrades() {
			releases = append(releases, job.release("initial"))
		}
		g.Expect(regexp.MustCompile(`\d+\.\d+`).FindAllString(job.name, -1)).To(Equal(releases))
		g.Expect(strings.Contains(job.name, "-upgrade")).To(Equal(job.upgrades()), job.name)
		g.Expect(slices.Contains(slices.Collect(maps.Values(steps.Dependencies)), "release:initial")).
			To(Equal(job.upgrades()), "whether %s installs the old release", job.As)
	}
	g.Expect(kinds).To(ConsistOf("aws", "aws-single-node", "gcp", "gcp-single-node", "metal", "metal-single-node",
		"aws-upgrade", "aws-single-node-upgrade", "gcp-upgrade", "metal-upgrade"))
}

func TestProwTimeoutsFitInOneAnother(t *testing.T) {
	const (
		gather, deprovision = 45 * time.Minute, 15 * time.Minute
		// The stock steps wait up to 20 minutes for a host, and give dev-scripts 130.
		installInCloud, installOnMetal = 90 * time.Minute, 150 * time.Minute
		// The script's wait for the operators, and its fetch of the suite.
		beforeSpecs = 15 * time.Minute
		// A minute for each of six nodes, and as much again for the policy and the pods.
		rollBack = 12 * time.Minute
		// ci-operator's own.
		longestJob, jobGrace = 72 * time.Hour, time.Hour
	)
	g, p := NewWithT(t), readProwFiles(t)
	test, cleanup := p.refs[testStep], p.refs[cleanupStep]
	grace, cleaning := test.GracePeriod.Duration, cleanup.Timeout.Duration+cleanup.GracePeriod.Duration
	g.Expect(grace).To(BeNumerically(">=", driver.E2EGrace+rollBack))
	g.Expect(cleanup.Timeout.Duration).To(BeNumerically(">=", rollBack))
	g.Expect(grace+cleaning+deprovision).To(BeNumerically("<=", jobGrace), "an aborted job must give up its cluster")
	for _, job := range p.jobs {
		specs, err := time.ParseDuration(p.parameters(job, testStep)["COMMATRIX_TIMEOUT"])
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(beforeSpecs+specs+grace).To(BeNumerically("<=", test.Timeout.Duration), job.As)
		install := installInCloud
		if job.onMetal() {
			install = installOnMetal
		}
		g.Expect(job.Timeout.Duration).To(And(BeNumerically("<=", longestJob),
			BeNumerically(">=", install+test.Timeout.Duration+cleaning+gather+deprovision)), job.As)
	}
}

func TestProwReleaseControllerEntriesNameTheJobs(t *testing.T) {
	type entry struct {
		ProwJob            struct{ Name string }
		Optional, Upgrade  bool
		MaxRetries         int
		UpgradeFromRelease prowRelease
	}
	g, p := NewWithT(t), readProwFiles(t)
	entries := func(name string) map[string]entry {
		return decode[struct{ Verify map[string]entry }](t, filepath.Join(ciDir, "release-controller", name)).Verify
	}
	var want []entry
	for _, job := range p.jobs {
		e := entry{Optional: true, Upgrade: job.upgrades(), UpgradeFromRelease: job.config.Releases["initial"]}
		e.ProwJob.Name, e.UpgradeFromRelease.Candidate.Product = job.name, ""
		want = append(want, e)
	}
	informing, blocking := entries("informing.json"), entries("blocking.json")
	g.Expect(informing).To(ConsistOf(want))
	g.Expect(blocking).NotTo(BeEmpty())
	for key, got := range blocking {
		promoted := informing[key]
		promoted.Optional, promoted.MaxRetries = false, 2
		g.Expect(got).To(Equal(promoted), key)
	}
}

func TestProwDirectoriesHaveTheProjectsOwners(t *testing.T) {
	for _, path := range filesUnder(t, ciDir+"/ci-operator", ".yaml") {
		for dir := filepath.Dir(path); strings.Contains(dir[len(ciDir):], "commatrix"); dir = filepath.Dir(dir) {
			NewWithT(t).Expect(read(t, dir, "OWNERS")).To(Equal(read(t, "../../OWNERS")), dir)
		}
	}
}

func TestProwScriptsPassShellcheck(t *testing.T) {
	prereq.Programs(t, "shellcheck")
	program.Run(t, program.Command(nil, "shellcheck", filesUnder(t, ciDir, ".sh")...)).Must(t)
}
