package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/commatrix-tests/commatrix-tests/test/conformance"
)

// listed is a spec, with the field names and types of OpenShift's test extensions.
type listed struct {
	Name      string              `json:"name"`
	Labels    map[string]struct{} `json:"labels"`
	Lifecycle string              `json:"lifecycle"`
}

func newListCommand() *cobra.Command {
	var (
		suites []string
		format string
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the specs of suites",
		Long: `List the specs of suites, in the order in which they run. No cluster is needed.

Without --suite it lists those that change no rule, which are the ones that another test runner may run one by one.`,
		Example: "  commatrix-tests list --suite conformance -o names",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			phases, err := conformance.ParseSuites(suites)
			if err != nil {
				return err
			}
			return list(cmd.OutOrStdout(), conformance.Specs(phases), format)
		},
	}
	cmd.Flags().StringSliceVar(&suites, "suite", []string{string(conformance.Validation)},
		"The `suites`, joined with commas")
	cmd.Flags().StringVarP(&format, "output", "o", "json", "The `format`: json, jsonl or names")
	return cmd
}

func list(out io.Writer, specs []conformance.Spec, format string) (err error) {
	entries := []listed{}
	for _, spec := range specs {
		entry := listed{Name: spec.Name(), Labels: map[string]struct{}{string(spec.Phase): {}}, Lifecycle: "blocking"}
		if spec.Informing {
			entry.Lifecycle = "informing"
		}
		entries = append(entries, entry)
	}
	encoder := json.NewEncoder(out)
	switch format {
	case "json":
		encoder.SetIndent("", "  ")
		return encoder.Encode(entries)
	case "jsonl":
		for _, entry := range entries {
			err = errors.Join(err, encoder.Encode(entry))
		}
	case "names":
		for _, entry := range entries {
			_, writeErr := fmt.Fprintln(out, entry.Name)
			err = errors.Join(err, writeErr)
		}
	default:
		return fmt.Errorf("--output %q is not one of json, jsonl and names", format)
	}
	return err
}
