package conformance

import (
	"context"

	"github.com/commatrix-tests/commatrix-tests/internal/gate"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
	"github.com/commatrix-tests/commatrix-tests/internal/workload"
)

func e2eSpecs() []Spec {
	s := side(current)
	return inPhase(E2E, workloadSpecs(s),
		[]Spec{commandSpec(s), inForceSpec(s), operatorsSpec(s), dropsSpec(s), exercisedSpec(s)})
}

// workloadSpecs are the built-in e2e tests.
func workloadSpecs(s side) []Spec {
	acrossNodes := s.workload("pods reach pods on other nodes", "probing pod to pod", workload.PodToPod)
	acrossNodes.needs.manyNodes = true
	return []Spec{
		s.workload("pods start on every node", "reading the pods", workload.Running),
		s.workload("exec works on every node", "running a command in each pod", workload.Exec),
		s.workload("logs work on every node", "reading each pod's log", workload.Logs),
		s.workload("port-forward works on every node", "forwarding a port to each pod", workload.PortForward),
		acrossNodes,
		s.workload("pods reach a ClusterIP Service", "probing the ClusterIP", workload.ClusterIP),
		s.workload("a NodePort Service answers on every node", "probing the node ports", workload.NodePort),
		s.workload("a hostPort answers on every node", "probing the hostPorts", workload.HostPort),
		s.workload("pods resolve a Service through cluster DNS", "resolving the Service", workload.DNS),
		s.workload("pods connect to the API server", "connecting to the API server", workload.PodToAPI),
	}
}

func (s side) workload(claim, doing string, test workload.Check) Spec {
	check := s.release(func(ctx context.Context, run *gate.Run, release *gate.Release) (verdict.Verdict, error) {
		pods, err := release.Workload(ctx)
		if err != nil {
			return verdict.Verdict{}, err
		}
		nodes, err := run.Nodes(ctx)
		if err != nil {
			return verdict.Verdict{}, err
		}
		return pods.Run(ctx, doing, nodes, test), nil
	})
	return Spec{Claim: claim, needs: needs{workload: true}, check: check}
}

// exercisedSpec says how much of the matrix a green run vouches for.
func exercisedSpec(s side) Spec {
	check := s.release(func(ctx context.Context, run *gate.Run, release *gate.Release) (verdict.Verdict, error) {
		firewall, err := run.Firewall(ctx)
		if err != nil {
			return verdict.Verdict{}, err
		}
		return firewall.Exercised(ctx, release)
	})
	return Spec{Claim: "every node's traffic is read, and the rows that it exercised are counted", check: check}
}

func commandSpec(s side) Spec {
	check := s.release(func(ctx context.Context, run *gate.Run, release *gate.Release) (verdict.Verdict, error) {
		return run.RunE2ECommand(ctx, release)
	})
	return Spec{Claim: "the e2e command succeeds", needs: needs{e2eCommand: true}, check: check}
}
