"""Files of logged episodes, and the transitions that learners take from them."""
