package tables

var (
	settlementTables []Description
	settlementViews  []string
)
