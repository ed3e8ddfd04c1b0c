"""The attacks by name."""

from gadfly.io.user_code import OwnFunction
from gadfly.schema.text_settings import TextSettings
from gadfly.text.attacks.base import Attack, LearningAttack
from gadfly.text.attacks.custom import CustomAttack
from gadfly.text.attacks.greedy import Greedy, Random
from gadfly.text.attacks.paper.agent import PaperLearner
from gadfly.text.attacks.reinforcebug.recipe import ReinforceBugLearner
from gadfly.text.attacks.textbugger import TextBugger
from gadfly.text.attacks.textfooler import TextFooler
from gadfly.text.language.lexicon import Lexicon
from gadfly.text.transformations.operations import Transformations, own_operation, table_one


def chosen_attacks(settings: TextSettings, lexicon: Lexicon) -> dict[str, Attack | LearningAttack]:
    operations = (*table_one(lexicon), *map(own_operation, settings.edit))
    transformations = Transformations(operations, settings.replacements)
    known: dict[str, Attack | LearningAttack] = {
        "reinforcebug": ReinforceBugLearner(transformations),
        "reinforcebug-paper": PaperLearner(
            transformations, settings.paper_episodes, settings.paper_words, settings.paper_phi
        ),
        "textfooler": TextFooler(lexicon),
        "textbugger": TextBugger(lexicon),
        "greedy": Greedy(transformations),
        "random": Random(transformations),
    }
    return {
        name: known.get(name) or CustomAttack(OwnFunction(name, "--attack"), transformations)
        for name in settings.attack
    }
