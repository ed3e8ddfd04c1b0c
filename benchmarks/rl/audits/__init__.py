"""What the default audit finds in logs, and how far its estimates can be trusted."""
