"""One file for each way of storing logs. Each gives named columns, and copies with new rewards."""
