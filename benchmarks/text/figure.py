"""The paper's Figure 2: the operations that ReinforceBug used, and the words that it edited."""

from pathlib import Path

from matplotlib.figure import Figure
from wordcloud import WordCloud

from benchmarks.text.paper_tables import Results
from gadfly.text.transformations.operations import OPERATION_NAMES


def draw(results: Results, path: Path) -> None:
    figure = Figure(figsize=(2.8 * len(results) + 1, 5.4), layout="constrained")
    columns = figure.subplots(2, len(results), squeeze=False, height_ratios=(3, 2)).T
    for index, (task, result) in enumerate(results.items()):
        bars, cloud = columns[index]
        attack = result["attacks"].get("reinforcebug-paper", {"operations": {}, "words": {}})
        edits = sum(attack["operations"].values())
        shares = [
            100 * attack["operations"].get(name, 0) / max(edits, 1) for name in OPERATION_NAMES
        ]
        bars.barh(OPERATION_NAMES, shares)
        bars.invert_yaxis()
        bars.set(title=task, xlabel=f"% of {edits} edits")
        bars.tick_params(labelleft=index == 0)
        cloud.set_axis_off()
        if attack["words"]:
            words = WordCloud(
                background_color="white", colormap="Dark2", height=280, random_state=0
            )
            cloud.imshow(words.generate_from_frequencies(attack["words"]))
    figure.savefig(path, dpi=80)
