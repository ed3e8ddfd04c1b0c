"""The sample files of the manual, and the demo that runs on them."""
