"""The relations of `survey.duckdb`, one to a file."""
