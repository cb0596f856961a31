package config

// Settlement says how bills are cleared against invoices and payments.
type Settlement struct {
	MatchOn          string                     `yaml:"matchOn"`
	BlockAfterMonths int                        `yaml:"blockAfterMonths"`
	Eligible         map[string][]string        `yaml:"eligible"`
	Hold             []string                   `yaml:"hold"`
	Tables           map[string]SettlementTable `yaml:"tables"`
}

// SettlementTable maps one foreign table or file to documents.
type SettlementTable struct {
	Kind       string            `yaml:"kind"`
	Files      string            `yaml:"files"`
	Fields     map[string]Path   `yaml:"fields"`
	Defaults   map[string]string `yaml:"defaults"`
	TimeLayout string            `yaml:"timeLayout"`
}

func (v *validator) settlement(c *Config) {
	v.require(len(c.Meters) > 0, "meters", "there are no meters; add a meters: list")
}
