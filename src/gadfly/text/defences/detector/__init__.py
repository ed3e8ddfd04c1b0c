"""The detector blocks a text for the worst terms that it can be read to hold.

`reader.py` finds the terms, however they are disguised, and `detector.py` weighs them. No weight is
negative, and no reading depends on the rest of the text, so added text cannot lower a score.
`proof.py` builds on that to show which texts no edit can get past the detector.
"""
