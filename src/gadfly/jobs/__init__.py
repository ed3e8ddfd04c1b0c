"""Work on local and Ray workers, whose results do not depend on where or when it ran."""
