"""The benchmarks of the commands for offline RL logs, with a folder for each subject."""
