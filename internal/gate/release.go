package gate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/commatrix-tests/commatrix-tests/internal/documented"
	"github.com/commatrix-tests/commatrix-tests/internal/fanout"
	"github.com/commatrix-tests/commatrix-tests/internal/kube"
	"github.com/commatrix-tests/commatrix-tests/internal/output"
	"github.com/commatrix-tests/commatrix-tests/internal/probe"
	"github.com/commatrix-tests/commatrix-tests/internal/sockets"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/internal/workload"
	"github.com/commatrix-tests/commatrix-tests/pkg/cluster"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// secondLook is how long a UDP client's socket gets to go away before it is taken for a listener.
const secondLook = 2 * time.Second

// Release is the cluster on one side of the upgrade. The same specs run on both.
type Release struct {
	run *Run
	// dir takes its artifacts.
	dir string

	survey   need[*verdict.Survey]
	workload need[*workload.Workload]
}

// Survey returns the live matrix and the nodes' sockets.
func (rel *Release) Survey(ctx context.Context) (*verdict.Survey, error) {
	return rel.survey.get(ctx, rel.takeSurvey)
}

// Document returns the survey, and the documented matrix that it is held against.
func (rel *Release) Document(ctx context.Context) (*verdict.Survey, documented.Document, error) {
	survey, err := rel.Survey(ctx)
	if err != nil {
		return nil, documented.Document{}, err
	}
	doc, err := rel.run.Documents.For(survey.Profile)
	return survey, doc, err
}

// Workload returns the pods of the built-in e2e specs, which were started under the rules.
func (rel *Release) Workload(ctx context.Context) (*workload.Workload, error) {
	return rel.workload.get(ctx, rel.startWorkload)
}

func (rel *Release) takeSurvey(ctx context.Context) (*verdict.Survey, error) {
	r := rel.run
	nodes, err := r.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	survey := &verdict.Survey{Notes: nodes.Notes}
	step := r.Progress.Start("reading sockets")
	survey.Readings, survey.Unread = fanout.Map(ctx, step, nodes.Names(), r.readSockets)
	_ = step.End(survey.Unread.Err())

	step = r.Progress.Start("deriving the matrix")
	snapshot, err := r.readCluster(ctx)
	if err != nil {
		return nil, step.End(err)
	}
	opts := r.Derive
	opts.Listeners, survey.Profile = verdict.Listeners(survey.Readings), snapshot.Profile
	if survey.Result, err = derive.Derive(snapshot, opts); err != nil {
		return nil, step.End(err)
	}
	return survey, step.End(rel.keep(survey))
}

func (r *Run) readCluster(ctx context.Context) (*cluster.Snapshot, error) {
	return kube.Fetch(ctx, func() (*cluster.Snapshot, error) { return cluster.Read(ctx, r.Client.Config) })
}

// readSockets looks twice at a node that has what may be UDP clients, and keeps only those that are still there.
func (r *Run) readSockets(ctx context.Context, node string) (sockets.Reading, error) {
	first, err := r.sockets.Read(ctx, node)
	doubtful := func(s sockets.Socket) bool { return s.MayBeAClient() && !s.Loopback() && s.Transient() == "" }
	if err != nil || !slices.ContainsFunc(first.Sockets, doubtful) {
		return first, err
	}
	if err := kube.Sleep(ctx, secondLook); err != nil {
		return first, err
	}
	second, err := r.sockets.Read(ctx, node)
	first.Sockets = slices.DeleteFunc(first.Sockets, func(s sockets.Socket) bool {
		_, stayed := second.Listener(s.Protocol, matrix.Port(s.Port))
		return doubtful(s) && !stayed
	})
	return first, err
}

// keep writes the matrix, its rules and the raw ss output to the artifact folder.
func (rel *Release) keep(survey *verdict.Survey) error {
	files, err := output.CSV(survey.Result)
	if err != nil {
		return err
	}
	rules, err := output.NFT(survey.Result, rel.run.Rules)
	if err != nil {
		return err
	}
	for _, protocol := range sockets.Protocols {
		var raw []byte
		for _, node := range slices.Sorted(maps.Keys(survey.Readings)) {
			raw = fmt.Appendln(raw, strings.TrimSpace("node: "+node+"\n"+survey.Readings[node].Raw[protocol]))
		}
		files = append(files, output.File{Name: "raw-ss-" + strings.ToLower(string(protocol)), Content: raw})
	}
	return output.Write(rel.dir, append(files, rules...)...)
}

func (rel *Release) startWorkload(ctx context.Context) (*workload.Workload, error) {
	r := rel.run
	if _, err := r.Firewall(ctx); err != nil {
		return nil, err
	}
	survey, err := rel.Survey(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := r.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	w := &workload.Workload{Fleet: r.fleet, Agents: r.agents, Progress: r.Progress}
	if w.HostPort, err = probe.SpareHostPort(survey); err != nil {
		return nil, err
	}
	if err := w.Start(ctx, nodes); err != nil {
		return nil, err
	}
	return w, nil
}

// closeWorkload takes the e2e pods out of the way of a command, which may drain nodes or want their hostPort.
func (rel *Release) closeWorkload(ctx context.Context) error {
	w := rel.workload.value
	if w == nil {
		return nil
	}
	rel.workload = need[*workload.Workload]{}
	return w.Close(ctx)
}
