"""Files, tables, the run folder and users' code."""
