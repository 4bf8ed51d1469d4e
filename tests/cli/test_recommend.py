from pathlib import Path

import pytest

import fastml

from ..recommend.data import named, stars, triples


@pytest.fixture(autouse=True)
def ratings(run):
    ratings = named(stars(300, 100))
    rows = (
        f"{user},{item},{value},{1_700_000_000 + 997 * i % 5000}"
        for i, (user, item, value) in enumerate(triples(ratings))
    )
    Path("r.csv").write_text("\n".join(["userId,movieId,rating,timestamp", *rows]))
    return ratings


@pytest.mark.parametrize("model", ["als", "item-knn", "user-knn", "svd", "sgd", "popular"])
def test_from_a_file_to_figures_and_lists(run, ratings, model):
    shown = run(f"recommend r.csv -model {model} -n 3 -output top.csv -save model.fastml")
    assert "recall@3" in shown
    assert ("RMSE" in shown) == (model not in ("als", "svd"))
    saved = fastml.load("model.fastml")
    assert len(saved.ratings_) == len(ratings)
    lines = [line.split(",") for line in Path("top.csv").read_text().splitlines()]
    assert lines[0] == ["user", "item", "score", "rank"]
    assert [(u, i, float(s), int(r)) for u, i, s, r in lines[1:]] == list(saved.recommend(n=3))


def test_splits_and_settings(run):
    assert "600 ratings: each user's last 2" in run("recommend r.csv -test-last 2")
    held_out = [
        run(f"recommend r.csv -test-from {at}").partition("Held out")[2].split()[0]
        for at in (1700004000, "2023-11-14T23:20")
    ]
    assert held_out[0] == held_out[1]
    assert "recall" not in run(
        "recommend r.csv -test 0 -model item-knn -set k=none -set similarity=cosine -save m"
    )
    assert (fastml.load("m").k, fastml.load("m").similarity) == (None, "cosine")


def test_a_poor_ranking_is_pointed_out(run):
    assert "try -model als" in run("recommend r.csv -model sgd -test 0 -output top.csv")
    assert "worse than the best-sellers" in run("recommend r.csv -model sgd -set n_epochs=1")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("r.csv -output r.csv", "would replace r.csv"),
        ("none.csv", "No such file"),
        ("r.csv -set k=3", "ImplicitALS has no parameter 'k'"),
        ("r.csv -set alpha=high", "alpha must be a number"),
        ("r.csv -rating none -model sgd", "every rating is 1"),
        ("r.csv -test 0.1 -test-last 1", "only one"),
        ("odd.csv", "pass -rating 'Note', or -rating none"),
    ],
)
def test_mistakes(run, line, message):
    Path("odd.csv").write_text("user,item,Note\n1,2,3\n")
    assert message in run(f"recommend {line}", fails=True)


def test_ids_that_are_nearly_alike_get_a_warning(run):
    Path("r.csv").write_text("user,item\na,Café\nb,Cafe\u0301\nb,tea\nc,Tea\n", "utf-8")
    assert "4 item ids are spelt nearly alike" in run("recommend r.csv -model popular -test 0")
