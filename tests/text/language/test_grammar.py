import harper

from gadfly.text.language import grammar


def test_a_word_of_one_letter_leaves_the_other_errors_counted(capfd):
    assert grammar.count_errors("This is an film that barely r e g i s t e r s") >= 1
    assert not capfd.readouterr().err


def test_a_sentence_that_the_checker_panics_at_does_not_end_the_run(monkeypatch):
    monkeypatch.setattr(grammar, "_linter", harper.Linter)
    assert grammar.count_errors.__wrapped__("It is an film, barely r") == 0
