"""What makes a text classifier harder to fool, and the figures that judge it."""
