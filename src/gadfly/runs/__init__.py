"""What both audits share: the run folder, its files, seeds and progress."""
