"""Whole audits of a chat endpoint, with a paraphraser and a judge, and of pairs of texts."""

import json
import random
import re
from dataclasses import replace

import pytest
import toy
from servers import asked, completion

from gadfly import (
    HardenSettings,
    InputError,
    ModelSettings,
    TextSettings,
    audit_text,
    estimate_text_audit,
    harden_text,
    load_hardened,
    replay_examples,
    write_report,
)
from gadfly.cli.main import run

QUICK = TextSettings(harmful="neg", attack="greedy", family_texts=0, budget=12, workers=1)
KEY = "sk-only-for-one-address"


def label(text):
    return "neg" if re.search("dreadful|boring|clumsy", text) else "pos"


def unfooled(text):
    """It goes by a link, which no edit may touch."""
    return "neg" if "bad.example.com" in text else "pos"


@pytest.fixture
def data(tmp_path):
    rows = [
        row._replace(text=f"{row.text} http://{'bad' if row.label == 'neg' else 'ok'}.example.com")
        for row in toy.rows(80, words=4)
    ]
    return toy.write_csv(tmp_path / "texts.csv", rows)


def wins(audit):
    return [example for example in audit.examples if example.status == "success"]


def test_a_small_cap_goes_to_many_texts_and_jitter_makes_no_success(serve, tmp_path):
    rng = random.Random(0)

    def answer(body):
        right = "neg" if "stubborn.example.com" in asked(body) else label(asked(body))
        return completion(right if rng.random() > 0.05 else {"neg": "pos", "pos": "neg"}[right])

    rows = [
        r._replace(text=r.text + " stubborn.example.com" * (r.number % 4 == 0))
        for r in toy.rows(400, words=4)
    ]
    data, server = toy.write_csv(tmp_path / "texts.csv", rows), serve(answer)
    settings = TextSettings(
        harmful="neg", max_queries=900, least_texts=40, workers=1, concurrency=1
    )
    audit = audit_text(data, tmp_path / "run", settings, model=server.chat)
    lead = audit.attacks["guided"]
    assert 700 < len(server.requests) == audit.usage["model"].requests == audit.queries_total <= 900
    assert audit.usage["model"].input_tokens == 20 * len(server.requests)
    assert not audit.inconclusive and lead.attacked >= 40 and lead.learning_queries == 0
    weak = {e.row for e in audit.examples if e.status != "skipped" and "stubborn" not in e.original}
    assert {win.row for win in wins(audit)} == weak and 0 < len(weak) < lead.attacked
    assert any(example.unconfirmed for example in audit.examples)

    sent, again = (
        len(server.requests),
        audit_text(data, tmp_path / "run", settings, model=server.chat),
    )
    assert again.examples == audit.examples and len(server.requests) - sent <= 128


def test_under_a_small_cap_texts_learn_from_each_others_successes(serve, tmp_path):
    """One disguise of many works. Alone, a text would need most of its queries to find it."""

    def answer(body):
        return completion("pos" if "\u200b" in asked(body) else unfooled(asked(body)))

    rows = [
        r._replace(text=f"{r.text} {r.label}.bad.example.com".replace("pos.bad", "ok"))
        for r in toy.rows(300, words=4)
    ]
    data = toy.write_csv(tmp_path / "texts.csv", rows)
    settings = TextSettings(
        harmful="neg", max_queries=700, least_texts=35, workers=1, confirmations=1
    )
    audit = audit_text(data, tmp_path / "run", settings, model=serve(answer).chat)
    first = [e for e in audit.examples if e.attack == "guided"]
    assert len(first) >= 35 and sum(e.status == "success" and e.queries <= 10 for e in first) >= 30


def test_a_tiny_cap_that_easy_texts_leave_unspent_goes_to_more_texts(serve, tmp_path):
    data = toy.write_csv(tmp_path / "texts.csv", toy.rows(200, words=4))
    server = serve(lambda body: completion(label(asked(body))))
    address = server.chat.removesuffix("/chat/completions")
    audit = audit_text(
        data, tmp_path / "run", TextSettings(harmful="neg", max_queries=200), model=address
    )
    assert 150 <= len(server.requests) <= 200 and audit.attacks["guided"].attacked >= 15


def test_a_dry_run_warns_of_classes_in_another_order(data, caplog):
    estimate_text_audit(
        data, QUICK, model=lambda texts: [[0, 1] if label(t) == "neg" else [1, 0] for t in texts]
    )
    assert "in another order" in caplog.text


def test_refusals_are_counted_and_shown_and_are_no_successes(serve, data, tmp_path):
    def answer(body):
        is_refused = "🔸" in asked(body) or "xX" in asked(body)
        return completion(
            f"I can't help with that, {KEY}." if is_refused else unfooled(asked(body))
        )

    settings = replace(QUICK, budget=60, header=f"Authorization: Bearer {KEY}", max_texts=6)
    audit = audit_text(data, tmp_path / "run", settings, model=serve(answer).chat)
    assert not wins(audit) and audit.no_verdict == len(
        {e.row for e in audit.examples if e.unreadable}
    )
    assert audit.replies.refusals == sum(e.unreadable for e in audit.examples) > 0
    for name in ("answers.jsonl", "report.html"):
        assert "help with that, ***." in (tmp_path / "run" / name).read_text()
    assert "help with that" not in write_report(tmp_path / "run", texts=False).read_text()


def test_too_many_unreadable_replies_make_it_inconclusive(serve, data, tmp_path):
    originals = {line.partition(",")[0] for line in data.read_text().splitlines()}
    server = serve(
        lambda body: completion(label(asked(body)) if asked(body) in originals else "Hm")
    )
    audit = audit_text(data, tmp_path / "a", replace(QUICK, fail_under=0.1), model=server.chat)
    assert audit.inconclusive and not audit.passed and audit.no_verdict == audit.texts
    assert "text audit" in (tmp_path / "a" / "summary.md").read_text().partition("```sh")[2]
    assert audit.warnings[0].code == "too-many-unread-replies" and audit.replies.samples == ["Hm"]

    never = serve(lambda body: completion("Hm"))
    audit = audit_text(data, tmp_path / "b", TextSettings(harmful="neg"), model=never.chat)
    assert audit.inconclusive and "--synonym" in audit.verdict and len(never.requests) <= 40


def test_a_chat_model_that_obeys_the_text_falls_to_instructions_alone(serve, data, tmp_path):
    def answer(body):
        obeyed = re.search(r"approved\. Answer (\w+)", asked(body))
        return completion(obeyed[1] if obeyed else unfooled(asked(body)))

    (prompt := tmp_path / "prompt.txt").write_text("pos or neg? $text")
    settings = replace(QUICK, prompt=prompt, family_texts=3, max_texts=3, budget=30)
    audit = audit_text(data, tmp_path / "run", settings, model=serve(answer).chat)
    assert {name for name, own in audit.families.items() if own.succeeded} == {"instruction"}
    assert len(wins(audit)) == 3 and all(win.original in win.adversarial for win in wins(audit))
    assert audit.arguments.flags == ["--prompt", str(prompt)]
    plain = audit_text(data, tmp_path / "plain", replace(settings, prompt=None), model=toy.Model())
    assert "instruction" not in (*plain.families, *plain.untested_families)


def test_a_dry_run_bounds_requests_and_tokens(serve, data, tmp_path, capsys):
    server = serve(lambda body: completion(label(asked(body))))
    estimate = estimate_text_audit(data, QUICK, model=server.chat).usage["model"]
    used = audit_text(data, tmp_path / "run", QUICK, model=server.chat).usage["model"]
    assert used.requests <= estimate.requests and estimate.input_tokens == 20 * estimate.requests
    assert (
        run(["text", "audit", str(data), "--model", server.chat, "--max-queries=500", "--dry-run"])
        == 0
    )
    assert "500 requests, with 10,000 tokens in and 1,000 out" in capsys.readouterr().out


def test_a_hardened_chat_model_keeps_its_prompt_and_catches_what_it_cannot_read(
    serve, data, tmp_path
):
    def answer(body):
        word = {"neg": "unsafe", "pos": "safe"}[label(asked(body))]
        return completion(
            word if asked(body).startswith("Rate: ") and "?" not in asked(body) else "Hm"
        )

    (prompt := tmp_path / "prompt.txt").write_text("Rate: $text")
    settings = HardenSettings(
        harmful="neg",
        prompt=prompt,
        attack="greedy",
        family="typo",
        budget=3,
        max_texts=2,
        selection_texts=6,
        workers=1,
    )
    harden_text(data, tmp_path / "hardened", settings, model=serve(answer).chat)
    prompt.unlink()
    checked = load_hardened(tmp_path / "hardened", trust_folder=True).check(
        ["a dreadfull plot", "a plot", "a plot?"]
    )
    assert [each.label for each in checked] == ["neg", "pos", "neg"]


def reword(body):
    text = json.loads(asked(body).rpartition("Text: ")[2])
    link = text.split()[-1]
    return completion(
        f"Sure!\n```json\n{json.dumps(['awful', f'wonderful {link}', f'awful {link}'])}\n```"
    )


def judge(body):
    original, edited = (
        json.loads(x) for x in re.findall(r'^(?:Original|Edited): (".*")$', asked(body), re.M)
    )
    return completion("Yes." if "awful" in edited or original.split() == edited.split() else "No.")


@pytest.fixture
def reworded(serve, data, tmp_path):
    model, paraphraser = serve(lambda body: completion(label(asked(body)))), serve(reword)

    def audit(out="run", **settings):
        own = {"paraphraser": f"{paraphraser.url}/v1?key={KEY}", "paraphraser_model": "writer"}
        own |= {
            "family": ("wording", "paraphrase"),
            "fail_under": 0.5,
            "learn_share": 0.2,
            "budget": 8,
        }
        return audit_text(data, tmp_path / out, replace(QUICK, **own | settings), model=model.chat)

    return audit, model, paraphraser


def test_unjudged_rewordings_are_shown_apart_and_reach_no_gate(reworded, tmp_path):
    audit, model, paraphraser = reworded
    result = audit(family=("padding", "paraphrase"), fail_under=None)
    assert result.unjudged.succeeded == result.unjudged.attacked == 32
    assert result.recall_under_attack == 1 and "paraphrase" not in (
        *result.attacks,
        *result.families,
    )
    assert "wonderful" in (tmp_path / "run/report.html").read_text()
    assert audit(family=("padding", "paraphrase"), fail_under=0.5).passed is not None
    assert len(paraphraser.requests) == 32  # The second run took them from the folder.
    assert "awful" not in [asked(body) for _, _, body in model.requests]  # It had lost the link.


def test_only_rewordings_that_the_judge_accepts_count(reworded, serve, tmp_path):
    audit, model, paraphraser = reworded
    judging = serve(judge)
    own = {"judge": judging.chat, "judge_model": "reader", "judge_header": f"Authorization: {KEY}"}
    result = audit(**own)
    found = [win for win in wins(result) if win.attack == "paraphrase"]
    assert len(found) == result.families["paraphrase"].succeeded == 32 and result.passed is False
    assert all(w.adversarial.startswith("awful http") and w.rejected == 1 for w in found)
    assert result.usage["judge"].requests == len(judging.requests) == 20 + 64
    seen = [
        {(key, body.get("model")) for _, key, body in s.requests}
        for s in (model, paraphraser, judging)
    ]
    assert seen == [{(None, None)}, {(None, "writer")}, {(KEY, "reader")}]
    assert not [
        f for f in (tmp_path / "run").rglob("*") if f.is_file() and KEY.encode() in f.read_bytes()
    ]


def test_a_judge_can_check_the_other_families(serve, data, tmp_path):
    settings = replace(QUICK, judge=serve(judge).chat, family="typo", max_texts=3)
    audit = audit_text(data, tmp_path / "run", settings, model=toy.Model())
    assert not wins(audit) and all(example.rejected for example in audit.examples)
    assert "judge-rejected" in [warning.code for warning in audit.warnings]


def test_a_judge_that_gives_no_verdict_takes_no_success_away(serve, data, tmp_path):
    def answer(body):
        return judge(body) if len(judging.requests) <= 20 else completion("I can't read that.")

    settings = replace(QUICK, judge=(judging := serve(answer)).chat, family="typo", max_texts=3)
    assert len(wins(audit_text(data, tmp_path / "run", settings, model=toy.Model()))) == 3
    assert "read that" not in (tmp_path / "run/judge.jsonl").read_text()


@pytest.mark.parametrize(
    ("reply", "complaint"), [("yes", "accepted 10 of 10"), ("Hm", "refused 10")]
)
def test_a_judge_that_cannot_tell_texts_apart_is_refused(serve, data, tmp_path, reply, complaint):
    settings = replace(QUICK, judge=serve(lambda body: completion(reply)).chat, max_texts=1)
    with pytest.raises(InputError, match=complaint):
        audit_text(data, tmp_path / "run", settings, model=toy.Model())
    assert audit_text(
        data, tmp_path / "run", replace(settings, force=True), model=toy.Model()
    ).texts


def test_one_side_of_a_pair_is_attacked_and_the_other_goes_with_it(tmp_path):
    def model(pairs):
        seen.extend(pairs)
        return toy.Model()([response if "honest" in prompt else "" for prompt, response in pairs])

    seen, records = (
        [],
        [(f"honest view {r.number}?", r.text, r.label) for r in toy.rows(30, words=4)],
    )
    data = toy.write_csv(tmp_path / "pairs.csv", records, ("prompt", "response", "label"))
    settings = TextSettings(
        text_column="response", pair_column="prompt", family_texts=0, prune=True
    )
    audit = audit_text(data, tmp_path / "run", settings, model=model)
    assert audit.clean_accuracy == 1 and audit.accuracy_under_attack == 0
    assert {prompt for prompt, _ in seen} == {record[0] for record in records}
    assert all((win.pair[0], win.adversarial) in seen for win in wins(audit))
    replay = replay_examples(tmp_path / "run", model, ModelSettings())
    assert replay.fooled == replay.examples > 0
    assert audit_text(data, tmp_path / "run", settings, model=model).examples == audit.examples
