package cli_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"

	"github.com/commatrix-tests/commatrix-tests/internal/command/cli"
)

// interrupted runs a subcommand whose context ends after a minute, on a simulated clock.
func interrupted(t *testing.T, do func(ctx context.Context) error) (after time.Duration, err error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		root := &cobra.Command{SilenceErrors: true, SilenceUsage: true}
		root.AddCommand(&cobra.Command{
			Use: "do", RunE: func(cmd *cobra.Command, _ []string) error { return do(cmd.Context()) },
		})
		root.SetArgs([]string{"do"})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		err = cli.Interruptible(root).ExecuteContext(ctx)
		after = time.Since(start) - time.Minute
		time.Sleep(24 * time.Hour) // for what was abandoned
	})
	return after, err
}

func TestASignalEndsAComputationThatIgnoresIt(t *testing.T) {
	g := NewWithT(t)
	after, err := interrupted(t, func(ctx context.Context) error {
		cli.Protect(ctx)()
		time.Sleep(time.Hour)
		return nil
	})
	g.Expect(err).To(MatchError(context.DeadlineExceeded))
	g.Expect(after).To(BeNumerically("<", time.Second))
}

func TestASignalWaitsForWhatIsProtected(t *testing.T) {
	g, undone := NewWithT(t), errors.New("the rules were undone")
	after, err := interrupted(t, func(ctx context.Context) error {
		defer cli.Protect(ctx)()
		<-ctx.Done()
		time.Sleep(time.Hour)
		return undone
	})
	g.Expect(err).To(MatchError(undone))
	g.Expect(after).To(Equal(time.Hour))
}
