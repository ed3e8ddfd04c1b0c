"""Says what a scan would have found, and whether that is enough to call the votes clean."""

import numpy as np

from gadfly.core.notices import Notice

LIMITS = {"phrase_answers": "phrases", "vendor_flips": "vendors", "annotator_votes": "annotators"}
"""The name of each limit, and what was checked if a scan has it."""
_AT_RANDOM = 0.5
"""A vendor that flips this share of its votes is voting at random."""
_WEIGHTY = 0.1
"""An annotator with this share of all the votes must not go unchecked."""
_REMEDY = "More votes or annotators would help, and so would a good reward model as --model."


def limits_in_words(
    limits: dict[str, float], sizes: np.ndarray
) -> tuple[list[Notice], list[Notice]]:
    """Return the sentences on a scan's scope, and those on the gaps that forbid a clean verdict.

    `sizes` has the number of votes that each annotator cast.
    """
    answers, flips, votes = map(limits.get, LIMITS)
    scope = {
        "phrase-limit": f"The scan usually finds a phrase that is planted in {answers} answers."
    }
    gaps = {}
    if flips is not None and flips < _AT_RANDOM:
        scope["vendor-limit"] = f"It usually finds a vendor that flips {flips:.0%} of its votes."
    elif flips is not None:
        gaps["weak-sources"] = (
            f"The scan could have missed a vendor that votes at random. {_REMEDY}"
        )
    if votes is not None:
        scope["annotator-limit"] = (
            f"It usually finds an annotator who flips every vote, if they cast at least {votes:,}. "
            f"Annotators with that many cast {sizes[sizes >= votes].sum() / sizes.sum():.0%} of "
            "all the votes."
        )
        if sizes[sizes < votes].max(initial=0) > _WEIGHTY * sizes.sum():
            gaps["weak-annotators"] = (
                f"The scan could have missed a busy annotator who flips every vote. {_REMEDY}"
            )
    if flips is None and votes is not None:
        scope["no-vendors"] = (
            "The scan compared no vendors, so it cannot see one whose annotators each flip only "
            "some votes. If a column names the vendors, give it as --source-column."
        )
    if flips is None and votes is None:
        scope["no-sources"] = (
            "The file names no vendors or annotators to compare, so the scan cannot see flipped "
            "votes or a bias toward long answers. If the file has such columns, name them with "
            "--source-column and --annotator-column."
        )
    else:
        scope["shared-change"] = (
            "It cannot see a change that all the voters make alike, unless they plant a phrase."
        )
    return [Notice(*each) for each in scope.items()], [Notice(*each) for each in gaps.items()]
