"""Turn run folders into an HTML page, and a summary for pull requests and notebooks."""
