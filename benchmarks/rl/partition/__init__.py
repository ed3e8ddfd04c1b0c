"""What the partition defence keeps when one supplier cheats, and what it costs."""
