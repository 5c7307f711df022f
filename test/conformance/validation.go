package conformance

import (
	"context"

	"github.com/commatrix-tests/commatrix-tests/internal/documented"
	"github.com/commatrix-tests/commatrix-tests/internal/gate"
	"github.com/commatrix-tests/commatrix-tests/internal/verdict"
)

func validationSpecs() []Spec { return inPhase(Validation, matrixSpecs(current)) }

// matrixSpecs hold a release's matrix against its document and its sockets.
func matrixSpecs(s side) []Spec {
	return []Spec{
		{Claim: "the live matrix is generated", check: s.survey((*verdict.Survey).Generated)},
		{Claim: "every port in the live matrix is documented", check: s.document((*verdict.Survey).Undocumented)},
		{Claim: "every required documented port is in use", check: s.document((*verdict.Survey).Unused), Informing: true},
		s.onSockets("every non-loopback listener has a row in the matrix", (*verdict.Survey).Unlisted),
		s.onSockets("every required host service listens", (*verdict.Survey).Silent),
	}
}

func (s side) onSockets(claim string, judge func(*verdict.Survey) verdict.Verdict) Spec {
	return Spec{Claim: claim, needs: needs{sockets: true}, check: s.survey(judge)}
}

func (s side) survey(judge func(*verdict.Survey) verdict.Verdict) check {
	return s.release(func(ctx context.Context, _ *gate.Run, release *gate.Release) (verdict.Verdict, error) {
		survey, err := release.Survey(ctx)
		if err != nil {
			return verdict.Verdict{}, err
		}
		return judge(survey), nil
	})
}

func (s side) document(judge func(*verdict.Survey, documented.Document) verdict.Verdict) check {
	return s.release(func(ctx context.Context, _ *gate.Run, release *gate.Release) (verdict.Verdict, error) {
		survey, doc, err := release.Document(ctx)
		if err != nil {
			return verdict.Verdict{}, err
		}
		return judge(survey, doc), nil
	})
}
