package page

import (
	"github.com/commatrix-tests/commatrix-tests/internal/judge"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// since is a matrix against that of an earlier run.
type since struct {
	Name            string
	Wider, Narrower []difference
	// Problem says why the two could not be compared.
	Problem string
}

// Count returns how many changes there are.
func (s since) Count() int { return len(s.Wider) + len(s.Narrower) }

func sinceOf(f *Facts) *since {
	if f.Baseline == nil {
		return nil
	}
	s, earlier := &since{Name: f.Baseline.Name}, f.Baseline.Matrix
	if f.Group != "" {
		earlier = earlier.For(f.Group)
	}
	changes, err := f.Survey.Since(earlier)
	if err != nil {
		s.Problem = err.Error()
	}
	now, before := ownersIn(f.Survey.Matrix), ownersIn(earlier)
	for _, c := range changes {
		if c.Change == judge.Wider {
			s.Wider = append(s.Wider, now.describe(c))
		} else {
			s.Narrower = append(s.Narrower, before.describe(c))
		}
	}
	return s
}

// owners holds a matrix's reasons by row. A change to a part of a range finds none, and its message names the owner.
type owners map[place][]matrix.Reason

type place struct {
	group    string
	protocol matrix.Protocol
	ports    matrix.PortRange
}

func ownersIn(m matrix.Matrix) owners {
	o := owners{}
	for _, flow := range m.Flows() {
		o[place{flow.Group, flow.Protocol, flow.Ports}] = flow.Reasons
	}
	return o
}

func (o owners) describe(c judge.Change) difference {
	flow := matrix.Flow{Group: c.Group, Protocol: c.Protocol, Ports: matrix.PortRange{Min: c.MinPort, Max: c.MaxPort}}
	if flow.Reasons = o[place{flow.Group, flow.Protocol, flow.Ports}]; flow.Reasons == nil {
		flow.Reasons = o[place{matrix.EveryGroup, flow.Protocol, flow.Ports}]
	}
	return differenceOf(flow, c.Message)
}
