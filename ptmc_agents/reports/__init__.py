"""`ptmc report`: run folders become figures, tables and one page. docs/reports.md defines each number."""
