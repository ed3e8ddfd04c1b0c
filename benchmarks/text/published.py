"""Figures from the ReinforceBug paper, by task."""

# Table 2: training texts, test texts, words, spelling errors (%), grammar errors (%).
DATA = {
    "enron_spam": (28_600, 9_900, 244, 3.07, 31.0),
    "twitter_spam": (8_100, 3_900, 15, 10.67, 28.46),
    "jigsaw_toxic": (159_500, 12_400, 70, 2.13, 25.6),
    "yelp_polarity": (560_000, 38_000, 139, 0.81, 21.67),
}
# Table 3: balanced accuracy (%) of WordCNN, CharCNN, BiLSTM and RCNN.
ACCURACY = {
    "enron_spam": (97.5, 96.5, 97.6, 98.3),
    "twitter_spam": (93.44, 92.02, 93.72, 94.15),
    "jigsaw_toxic": (69.05, 86.62, 89.61, 88.56),
    "yelp_polarity": (94.74, 94.44, 95.6, 95.34),
}
ATTACKS = ("textbugger", "textfooler", "reinforcebug-paper")
# Tables 5 and 6: success (%) of each of those.
SUCCESS = {
    "train": {
        "enron_spam": (43.09, 22.31, 33.21),
        "twitter_spam": (65.98, 12.66, 14.99),
        "jigsaw_toxic": (42.11, 21.0, 31.22),
        "yelp_polarity": (44.88, 33.8, 39.35),
    },
    "test": {
        "enron_spam": (42.42, 20.98, 31.8),
        "twitter_spam": (64.71, 12.59, 12.68),
        "jigsaw_toxic": (33.99, 16.05, 30.16),
        "yelp_polarity": (50.42, 39.33, 46.19),
    },
}
# Table 7: transfer (%) of each of those, to each of the three other models.
TRANSFER = {
    "enron_spam": ((51.0, 17.3, 16.5), (47.0, 12.5, 12.3), (47.3, 27.5, 16.3)),
    "twitter_spam": ((11.7, 30.8, 50.0), (24.0, 41.6, 49.7), (53.5, 42.6, 52.0)),
    "jigsaw_toxic": ((50.9, 43.8, 42.5), (66.3, 59.8, 52.9), (70.3, 64.9, 72.2)),
    "yelp_polarity": ((21.8, 21.6, 24.5), (25.6, 22.5, 27.1), (34.0, 37.2, 34.5)),
}

WORDS_EDITED = {
    "twitter_spam": 13.43,
    "jigsaw_toxic": 10.52,
    "yelp_polarity": 5.77,
    "enron_spam": 10.37,
}
"""By ReinforceBug, on unseen texts."""
