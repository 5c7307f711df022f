//go:build linux

package integration

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/cel-go/cel"
	. "github.com/onsi/gomega"

	"github.com/commatrix-tests/commatrix-tests/test/internal/program"
)

const identifier = "openshift:external:commatrix"

// ask returns the merged output of a command that must need no cluster.
func ask(t *testing.T, args ...string) string {
	t.Helper()
	return merged(t, extension(t, nil, args...))().Must(t).Stdout
}

func TestExtensionDescribesItselfWithoutACluster(t *testing.T) {
	g := NewWithT(t)
	info := strictly[originInfo](t, ask(t, "info"))
	g.Expect(info.APIVersion).To(Equal("v1.1"))
	g.Expect(info.Component).To(Equal(originComponent{"openshift", "external", "commatrix"}))
	g.Expect(info.Suites).To(ConsistOf(And(HaveField("Name", "commatrix/validation"),
		HaveField("ClusterStability", "Stable"), HaveField("TestTimeout", int64(20*time.Minute)))))

	g.Expect(strictly[[]originImage](t, ask(t, "images", "--component", identifier))).To(Equal(info.Images))
	g.Expect(strictly[[]originSuite](t, ask(t, "list", "suites", "--component", "default"))).To(Equal(info.Suites))
	g.Expect(jsonLines[originComponent](t, ask(t, "list", "components", "-o", "jsonl"))).To(ConsistOf(info.Component))
	g.Expect(ask(t, "list", "components", "-o", "names")).To(Equal(identifier + "\n"))
}

func TestExtensionListsOnlySpecsThatChangeNoRule(t *testing.T) {
	g := NewWithT(t)
	environment := strings.Fields(`--platform=aws --network=OVNKubernetes --network-stack=ipv4 --topology=SingleReplica
		--architecture=amd64 --upgrade=None --version=4.22.0-0.nightly --external-connectivity=Direct
		--optional-capability=Build --optional-capability=Console --fact=a=b,"c --fact=d=e
		--api-group=config.openshift.io --api-group=apps --feature-gate=A --feature-gate=B`)
	listed := jsonLines[originTest](t, ask(t, append([]string{"list", "-o", "jsonl"}, environment...)...))
	g.Expect(strictly[[]originTest](t, ask(t, append([]string{"list", "tests"}, environment...)...))).To(Equal(listed))
	g.Expect(strictly[[]originTest](t, ask(t, "list", "--suite", "commatrix/validation"))).To(Equal(listed))

	lifecycles := map[string]string{}
	for _, test := range listed {
		lifecycles[short(test.Name)] = test.Lifecycle
		g.Expect(test.Source).To(Equal(identifier))
	}
	g.Expect(lifecycles).To(Equal(map[string]string{
		generated: "blocking", documented: "blocking", inUse: "informing", listeners: "blocking", hostServices: "blocking",
	}))
}

func TestExtensionsQualifiersSelectItsOwnTestsAndNoOthers(t *testing.T) {
	g := NewWithT(t)
	env, err := cel.NewEnv(
		cel.Variable("name", cel.StringType), cel.Variable("source", cel.StringType),
		cel.Variable("labels", cel.ListType(cel.StringType)))
	g.Expect(err).NotTo(HaveOccurred())
	suite := strictly[originInfo](t, ask(t, "info")).Suites[0]
	g.Expect(suite.Qualifiers).To(HaveLen(1), "a suite without any has the tests of all extensions")
	checked, issues := env.Compile(suite.Qualifiers[0])
	g.Expect(issues.Err()).NotTo(HaveOccurred())
	qualifier, err := env.Program(checked)
	g.Expect(err).NotTo(HaveOccurred())

	all := strictly[[]originTest](t, ask(t, "list", "--suite", "conformance"))
	// The spec of --baseline is never listed to openshift-tests.
	all = slices.DeleteFunc(all, func(test originTest) bool { return strings.HasSuffix(test.Name, "baseline") })
	foreign := all[0]
	foreign.Source = "openshift:payload:hyperkube"
	var selected []originTest
	for _, test := range append(all, foreign) {
		value, _, err := qualifier.Eval(map[string]any{
			"name": test.Name, "source": test.Source, "labels": slices.Collect(maps.Keys(test.Labels)),
		})
		g.Expect(err).NotTo(HaveOccurred())
		if value.Value() == true {
			selected = append(selected, test)
		}
	}
	g.Expect(selected).To(Equal(strictly[[]originTest](t, ask(t, "list"))))
}

func TestExtensionExitsWith1ForBadUsage(t *testing.T) {
	for text, args := range map[string][]string{
		`--component "x" is neither`:  {"info", "--component", "x"},
		`--component "y" is neither`:  {"list", "suites", "--component", "y"},
		"unknown flag: --sweet":       {"list", "tests", "--sweet"},
		`--output "xml"`:              {"list", "-o", "xml"},
		`"absent" is not one of`:      {"list", "--suite", "absent"},
		"name a spec":                 {"run-test"},
		"at most 1 arg":               {"run-test", "a", "b"},
		`--output "names" is neither`: {"run-test", "a", "-o", "names"},
		"would run nothing":           {"run-test", "a", "-c", "0"},
		`has no suite "firewall"`:     {"run-suite", "firewall"},
	} {
		program.Run(t, extension(t, nil, args...)).Expect(t, 1, text)
	}
}
