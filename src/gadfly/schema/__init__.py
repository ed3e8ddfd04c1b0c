"""Settings and results, typed and light: `--help` reads the settings."""
