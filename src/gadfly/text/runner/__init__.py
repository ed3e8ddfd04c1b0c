"""Attack the test texts: in chunks, on several processes, writing each result at once."""
