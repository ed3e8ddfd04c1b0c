"""The model under test, and the one wrapper through which it is asked."""
