import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.streaming import blame
from deadpan.streaming.deadline import WithDeadline


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    async def at_once(replicas):
        while True:
            try:
                return await replicas.control()
            except (blame.Failed, blame.Unanswered):
                continue

    monkeypatch.setattr(blame, "until_working", at_once)


class Replicas:
    """Dies of "poison", and at the calls that `accidents` marks."""

    def __init__(self, accidents=()):
        self.accidents = iter(accidents)

    async def together(self, items):
        if "poison" in items or next(self.accidents, False):
            raise blame.Failed("died")
        return [item.upper() for item in items]

    async def alone(self, item):
        if next(self.accidents, False):  # Of a neighbour, before this item had its turn.
            raise blame.Unanswered
        if item == "poison":
            raise blame.Failed("died")
        return item.upper()

    async def control(self):
        await self.together(["control"])


@given(st.lists(st.sampled_from(["a", "b", "poison"])), st.lists(st.booleans()))
def test_only_a_record_that_fails_alone_is_blamed(items, accidents):
    answers = asyncio.run(blame.answers(Replicas(accidents), items))
    assert answers == [blame.Blamed("died") if i == "poison" else i.upper() for i in items]


def test_one_death_while_alone_is_not_enough():
    class Unlucky(Replicas):
        async def alone(self, item):
            return (await self.together([item]))[0]

    accidents = [True, False, True, False, True, False]  # Each death, then a control request.
    assert asyncio.run(blame.answers(Unlucky(accidents), ["a"])) == ["A"]


def test_a_batch_that_hung_a_replica_is_not_given_the_chance_again(monkeypatch):
    class Counting(Replicas):
        async def together(self, items):
            asked.append(items)
            return await super().together(items)

    asked = []
    monkeypatch.setattr(blame, "_LOOKS_HUNG_SECONDS", 0)
    assert asyncio.run(blame.answers(Counting(), ["a", "poison"])) == ["A", blame.Blamed("died")]
    assert asked.count(["a", "poison"]) == 1


def test_an_item_that_raises_here_is_blamed_unless_everything_does():
    async def invert(numbers):
        return [1 / number for number in numbers]

    half, blamed, whole = asyncio.run(blame.without_raising(invert, [2, 0, 1], harmless=1))
    assert (half, "ZeroDivisionError" in blamed.reason, whole) == (0.5, True, 1)
    with pytest.raises(ZeroDivisionError):
        asyncio.run(blame.without_raising(invert, [0], harmless=0))


def test_while_an_explanation_is_overdue_the_others_do_not_wait():
    async def story():
        back, asked = asyncio.Event(), []

        async def explain(queries):
            asked.extend(queries)
            await back.wait()
            return [{"explanation": query} for query in queries]

        timely = WithDeadline(explain, 0.01)
        late = [await timely(["a"]), await timely(["b"])]
        back.set()
        await asyncio.sleep(0.01)
        return late, await timely(["c"]), asked

    late, answered, asked = asyncio.run(story())
    assert late == [None, None]
    assert (answered, asked) == ([{"explanation": "c"}], ["a", "c"])
