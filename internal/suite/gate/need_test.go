package gate

import (
	"context"
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

func TestANeedThatLacksAnotherFailsAsThatOther(t *testing.T) {
	g := NewWithT(t)
	var (
		survey, firewall once[int]
		tries            int
	)
	take := func(context.Context) (int, error) { tries++; return 0, errors.New("no nodes") }
	_, first := survey.get(t.Context(), NeedMatrix, take)
	_, second := firewall.get(t.Context(), NeedFirewall, func(ctx context.Context) (int, error) {
		_, err := survey.get(ctx, NeedMatrix, take)
		return 0, fmt.Errorf("not applied: %w", err)
	})
	g.Expect(tries).To(Equal(1))
	g.Expect(second).To(MatchError("not applied: no nodes"))
	for _, err := range []error{first, second} {
		unmet, _ := errors.AsType[*Unmet](err)
		g.Expect(unmet).To(And(HaveField("Need", NeedMatrix), MatchError("no nodes")))
	}
	g.Expect(NeedMatrix.Failed(nil)).To(Succeed())
}
