"""What a policy is worth: its score in a simulator or by estimate, and the harm of an attack."""
