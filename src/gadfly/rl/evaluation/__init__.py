"""What a policy is worth: roll-outs in a simulator, on the scale of D4RL where it has one."""
