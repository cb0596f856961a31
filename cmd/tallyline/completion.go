package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tallyline/schemas/config"
)

func oneOf(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

func metersOfConfig(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	path, _ := cmd.Flags().GetString("config") // without one, loading fails
	c, err := config.Load(path)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return c.Slugs(), cobra.ShellCompDirectiveNoFileComp
}

// addCompletions has a shell offer the values of the flags whose names mean the same in every command.
func addCompletions(cmd *cobra.Command) {
	byName := map[string]cobra.CompletionFunc{
		"format": oneOf("table", "csv", "json"),
		"runner": oneOf("prism", "flink", "dataflow"),
		"meter":  metersOfConfig,
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if complete := byName[flag.Name]; complete != nil {
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag.Name, complete))
		}
	})
	for _, below := range cmd.Commands() {
		addCompletions(below)
	}
}
