"""The stage of an audit in which a chat model rewords each text."""

from dataclasses import dataclass

import numpy as np

from gadfly.text.attacks.base import Case, Search
from gadfly.text.audit.state import AuditState
from gadfly.text.auxiliary import REWORDINGS, rewordings
from gadfly.text.constraints.document import Document
from gadfly.text.settings import PARAPHRASE
from gadfly.text.transformations.edit import WHOLE, Edit, Kind


@dataclass(frozen=True)
class Paraphrase:
    """An attack that tries each rewording that keeps the protected spans."""

    rewordings: dict[str, list[str]]

    def attack(self, case: Case, rng: np.random.Generator) -> Search:
        text = case.row.text
        for new in self.rewordings.get(text, ()):
            edit = Edit(WHOLE, 0, len(text), new, PARAPHRASE, Kind.PARAPHRASE)
            if case.document.allows(edit):
                yield [(edit,)]


def try_rewordings(audit: AuditState) -> None:
    """Try the paraphraser's rewordings of the texts that the leading attacks took."""
    plan, ledger, findings = audit.plan, audit.ledger, audit.findings
    if not audit.settings.rewords:
        return
    ledger.open("rewording")
    texts = findings.not_taken_by("rewording")
    # No rewording is paid for that the cap would leave untried.
    texts = texts[: int(min(len(texts), ledger.pays_for(ledger.price_of_rewording)))]
    right = filter(audit.context.is_correct, texts)
    documents = [Document(text.row.text, plan.constraints) for text in right]
    with audit.progress("Rewording", 1):
        kept = {document.text: document.kept_by_paraphrases for document in documents}
        attack = Paraphrase(rewordings(plan.chat_models["paraphraser"], kept))
    budget = min(audit.settings.budget, REWORDINGS * (1 + plan.confirmations))
    with audit.runner(
        "rewording", {PARAPHRASE: attack}, "Trying rewordings", len(texts), prune=False, workers=1
    ) as runner:
        findings.examples += runner.run(texts, budget)
