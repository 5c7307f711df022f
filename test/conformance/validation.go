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
		{Claim: "every non-loopback listener has a row in the matrix", check: s.survey((*verdict.Survey).Unlisted)},
		{Claim: "every required host service listens", check: s.survey((*verdict.Survey).Silent)},
	}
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
