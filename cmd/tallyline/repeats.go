package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// refuseRepeatedFlags refuses two values for a flag that takes one, of which pflag keeps the last.
func refuseRepeatedFlags(cmd *cobra.Command, args []string) error {
	if cmd.DisableFlagParsing {
		return nil
	}
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	flags.AddFlagSet(cmd.Flags())
	given := map[string]string{}
	return flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		earlier, repeated := given[flag.Name]
		if repeated && earlier != value && !takesSeveral(flag) {
			return wrongCall("--%s takes one value, but was given %q and %q", flag.Name, earlier, value)
		}
		given[flag.Name] = value
		return nil
	})
}

func takesSeveral(flag *pflag.Flag) bool {
	_, isList := flag.Value.(pflag.SliceValue)
	return isList || strings.HasPrefix(flag.Value.Type(), "stringTo")
}
