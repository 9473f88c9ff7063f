from callimachus.memory import record, scope, view
from callimachus.memory.outdated import Outdated


def test_a_query_and_a_long_text_find_the_same_facts(repo):
    here = scope.at(str(repo))
    for text in ("Retry webhooks", "Configure the proxy", "retryPolicy is shared by the whole billing service"):
        record.remember(here, "decision", text)
    said = "We retried, as the configurator does"
    with view.opened(here) as memory:
        mentioned = [fact["text"] for fact in memory.scorer.mentioned_in(said, memory.in_force())]
        searched = [fact["text"] for fact in memory.search(said, None, 10)]
    assert sorted(mentioned) == sorted(searched)
    assert mentioned.index("Retry webhooks") < mentioned.index("retryPolicy is shared by the whole billing service")


def test_an_outdated_fact_is_recognised_by_whole_words():
    outdated = Outdated(({"text": text}, None) for text in ("Use uv.", "金额用整数", "…"))
    assert outdated.is_stated_in("So we USE\n`uv` here")
    assert outdated.is_stated_in("我们决定金额用整数保存")
    assert not outdated.is_stated_in("It fails because uvicorn is missing")
    assert not outdated.is_stated_in("")
