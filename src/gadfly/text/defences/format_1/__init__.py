"""The guard of hardened folders of format 1. They keep their behaviour, so it must not change."""
