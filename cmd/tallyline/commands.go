package main

import "github.com/spf13/cobra"

func meteringCommands() []*cobra.Command {
	return []*cobra.Command{
		newDemo(), newInit(), newCheck(), newBackfill(), newStream(), newPublish(), newReconcile(),
		newExplain(), newCorrect(), newRuns(), newClose(), newQuery(), newUsage(), newTop(), newQuota(), newServe(),
		newVerify(), newContract(),
	}
}
