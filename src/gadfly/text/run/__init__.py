"""The steps of an audit, from its plan to its summary."""
