"""Files as people save them: tables, their encodings and the limits on their size."""
