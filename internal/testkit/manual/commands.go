package manual

import (
	"cmp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Commands lists a command and all those under it, with their help and flags.
func Commands(t *testing.T, root *cobra.Command) *Page {
	p := NewPage(t, "Commands", "the help texts in `cmd/tallyline`")
	writeCommand(p, root)
	return p
}

func writeCommand(p *Page, cmd *cobra.Command) {
	p.Paragraph("## %s", cmd.CommandPath())
	if cmd.IsAdditionalHelpTopicCommand() {
		p.Paragraph("```text\n%s\n```", strings.TrimSpace(cmd.Long))
		return
	}
	if cmd.Runnable() && !cmd.HasSubCommands() {
		p.Paragraph("%s", Code(cmd.UseLine()))
	}
	p.Paragraph("%s", cmp.Or(cmd.Long, cmd.Short+"."))
	if cmd.HasExample() {
		example := strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n")
		p.Paragraph("```sh\n%s\n```", example)
	}
	if cmd.HasAvailableLocalFlags() {
		p.Table("Flag", "Default", "Meaning")
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { writeFlag(p, flag) })
	}
	for _, sub := range cmd.Commands() {
		writeCommand(p, sub)
	}
}

func writeFlag(p *Page, flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	argument, usage := pflag.UnquoteUsage(flag)
	name := Code(strings.TrimSpace("--" + flag.Name + " " + argument))
	if flag.Shorthand != "" {
		name = Code("-"+flag.Shorthand) + ", " + name
	}
	switch flag.DefValue {
	case "", "0", "false", "[]":
		p.Row(name, "", usage)
	default:
		p.Row(name, Code(flag.DefValue), usage)
	}
}
