import pytest
from docs.reader import ROOT, follow


@pytest.mark.parametrize("walk", ["moderation", "logs", "votes", "papers"])
def test_a_walk_runs_as_pasted_in_a_fresh_clone(walk, clone, capsys):
    follow(ROOT / "docs" / f"walk-{walk}.md", capsys)
