-- The versions of bills, invoices and payments that settle has taken in, superseded ones too.
{{template "committed" "document_rows"}}
