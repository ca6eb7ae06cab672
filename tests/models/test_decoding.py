"""The search against a direct one, on a decoder whose chances depend on all that it has read."""

import zlib

import numpy as np
import pytest

from deadpan.models.decoding import Search

END, START, CANDIDATES = 0, [9], 8


def chances(post, tokens):
    chance = np.random.default_rng(zlib.crc32(bytes([post, *tokens])))
    return np.log(chance.dirichlet(np.full(CANDIDATES, 0.7))).astype(np.float32)


class Decoder:
    def __init__(self, posts, chances=chances):
        self.posts, self.rows, self.sizes = list(posts), [[] for _ in posts], []
        self.chances = chances

    def __call__(self, tokens, parents, posts):
        self.sizes.append(len(tokens))
        self.rows = [[*self.rows[p], t] for t, p in zip(tokens, parents, strict=True)]
        offered = np.array([*map(self.chances, np.take(self.posts, posts), self.rows)])
        order = np.argsort(-offered, axis=1)
        return np.take_along_axis(offered, order, 1), order


def anything(written, token):
    return True


def search(posts, beams, permits=anything):
    found = Search(beams, 40, START, END)(Decoder(posts), [permits] * len(posts))
    return [drafts[0].tokens if drafts else None for drafts in found]


def test_one_beam_takes_the_likeliest_token_each_time():
    for post, found in enumerate(search(range(20), beams=1)):
        written = []
        while len(written) < 12:
            offered = chances(post, START + written)
            offered[END] -= 1e9 * (len(written) < 3)
            if offered.argmax() == END:
                break
            written.append(offered.argmax())
        else:
            continue  # Long enough for the ban on repeats to bite.
        assert found == written


@pytest.mark.parametrize("beams", [1, 3])
def test_a_posts_output_does_not_depend_on_its_batch(beams):
    assert search(range(12), beams) == [search([post], beams)[0] for post in range(12)]


def test_more_beams_find_likelier_sentences():
    def likelihood(beams):
        return np.mean(
            [
                np.mean([chances(post, START + found[:n])[t] for n, t in enumerate([*found, END])])
                for post, found in enumerate(search(range(40), beams))
                if found
            ]
        )

    assert likelihood(4) > likelihood(1)


def test_finished_posts_cost_no_more_steps():
    Search(1, 12, START, END)(decoder := Decoder(range(20)), [anything] * 20)
    assert decoder.sizes == sorted(decoder.sizes, reverse=True)
    assert decoder.sizes[-1] < 20


def test_a_beam_that_falls_far_behind_costs_no_more_steps():
    def sure(post, tokens):
        return np.roll(np.array([0, *[-9] * 7], np.float32), len(tokens) % 6)

    [[draft]] = Search(3, 12, START, END)(decoder := Decoder([0], sure), [anything])
    assert (draft.tokens, set(decoder.sizes)) == ([1, 2, 3, 4, 5], {1})


def test_only_permitted_tokens_are_written():
    found = search(range(20), 3, lambda written, token: token % 2 == 0)
    assert {token for tokens in found for token in tokens} == {2, 4, 6}


def test_an_output_that_may_not_end_is_no_draft():
    assert search(range(3), 3, lambda written, token: token != END) == [None] * 3


def test_no_four_tokens_are_written_twice():
    def stuck(post, tokens):
        return np.array([-9 * (len(tokens) < 12), 0, -1, -2, -3, -4, -5, -6], np.float32)

    [[(_, found)]] = Search(1, 14, START, END)(Decoder([0], stuck), [anything])
    runs = [tuple(found[start : start + 4]) for start in range(len(found) - 3)]
    assert len(set(runs)) == len(runs) > 4
