-- `usage` by billing month, exact for every aggregation.
{{template "rollup" "%Y-%m"}}
