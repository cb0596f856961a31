package main

import "github.com/spf13/cobra"

func settlementCommands() []*cobra.Command { return nil }
