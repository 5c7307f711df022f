package plugin

import (
	"github.com/spf13/cobra"

	"github.com/commatrix-tests/commatrix-tests/internal/kube"
)

func newServe(*kube.Flags) *cobra.Command { return &cobra.Command{Use: "serve", Hidden: true} }
