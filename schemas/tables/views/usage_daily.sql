-- `usage` by billing day, exact for every aggregation.
{{template "rollup" "%Y-%m-%d"}}
