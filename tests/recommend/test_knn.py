import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance

from fastml import ItemKNN, Ratings, UserKNN, similarity

from .data import named, score_matrix, stars, triples

MEASURES = ["pearson", "cosine", "corated_cosine", "euclidean", "msd", "overlap"]


def test_similarities_by_hand():
    x, y = [1, 2, 3, None, 4], [2, 2, 5, 6, np.nan]
    wanted = [
        3 / 12**0.5,
        21 / (30 * 69) ** 0.5,
        21 / (14 * 33) ** 0.5,
        1 / (1 + 5**0.5),
        3 / 8,
        3 / 4,
    ]
    assert [similarity(x, y, measure) for measure in MEASURES] == pytest.approx(wanted)
    assert similarity({"a": 1, "b": 2}, {"b": 1, "a": 2, "c": 9}) == -1


def test_undefined_similarities_are_zero():
    assert [similarity({"a": 1}, {"b": 1}, measure) for measure in MEASURES] == [0] * 6
    assert similarity([0.1] * 3, [1, 2, 4]) == similarity([0, 0], [1, 2], "cosine") == 0


def test_similarity_agrees_with_scipy():
    x, y = np.random.default_rng(0).normal(3, size=(2, 30))
    assert similarity(x + 1e9, y) == pytest.approx(1 - distance.correlation(x, y))
    assert similarity(x, y, "cosine") == pytest.approx(1 - distance.cosine(x, y))


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("weighting", [{}, {"shrinkage": 7}, {"significance": 5, "min_support": 2}])
@pytest.mark.parametrize(
    "matrix",
    [stars() - 2, stars(jitter=0.5) + 1000, stars(2000, 900, 0.001)],
    ids=["0", "far", "thin"],
)
def test_models_use_that_similarity(measure, weighting, matrix, isa):
    weighting = {"shrinkage": 0} | weighting
    model = UserKNN(measure, **weighting).fit(Ratings.from_matrix(matrix))
    for rows, ask in (matrix, model.similar_users), (matrix.T, model.similar_items):
        for own in range(3):
            n = (~np.isnan(rows + rows[own])).sum(axis=1)
            wanted = np.array(
                [
                    similarity(rows[own], row, measure) if m else 0
                    for row, m in zip(rows, n, strict=True)
                ]
            )
            wanted *= np.minimum(n / weighting.get("significance", 1), 1) * (
                n >= weighting.get("min_support", 1)
            )
            wanted *= (n - 1) / (n + 6) if weighting["shrinkage"] else 1
            wanted[own], found = 0, np.zeros(len(rows))
            for other, value in ask(own, len(rows)):
                found[other] = value
            assert found == pytest.approx(wanted.clip(0), abs=2e-5)


@given(
    st.integers(0, 2**32),
    st.integers(1, 2000),
    st.integers(1, 300),
    st.sampled_from([2, 30, 10**6]),
)
def test_the_best_neighbours_are_kept_and_ties_go_by_id(isa, seed, n, k, n_levels):
    gaps = np.random.default_rng(seed).integers(n_levels, size=n)
    model = UserKNN("euclidean", shrinkage=0).fit(Ratings(range(n + 1), [0] * (n + 1), [*gaps, 0]))
    assert [user for user, _ in model.similar_users(n, k)] == np.argsort(gaps, kind="stable")[
        :k
    ].tolist()


ORACLES = {
    None: "KNNBasic",
    "mean": "KNNWithMeans",
    "zscore": "KNNWithZScore",
    "baseline": "KNNBaseline",
}


@pytest.mark.parametrize("kind", [UserKNN, ItemKNN])
@pytest.mark.parametrize("normalize", ORACLES)
@pytest.mark.parametrize("measure", ["pearson", "pearson_baseline", "corated_cosine", "msd"])
@pytest.mark.parametrize(("k", "jitter"), [(6, 0.7), (1000, 0)])
def test_predictions_are_surprises(kind, normalize, measure, k, jitter):
    import surprise  # here, so that the other tests run where it has no wheel

    ratings = Ratings.from_matrix(stars(60, 50, 0.3, jitter))
    options = {
        "name": measure.removeprefix("corated_"),
        "user_based": kind is UserKNN,
        "min_support": 3,
    }
    peer = getattr(surprise, ORACLES[normalize])(k, 2, sim_options=options, verbose=False)
    reader = surprise.Reader(rating_scale=(ratings.values.min(), ratings.values.max()))
    peer.fit(
        surprise.Dataset(reader).construct_trainset([(*row, None) for row in triples(ratings)])
    )
    shrinkage = 100 * (measure == "pearson_baseline")
    model = kind(
        measure, k, normalize=normalize, shrinkage=shrinkage, min_support=3, min_neighbours=2
    )
    users, items = np.nonzero(np.isnan(np.pad(stars(60, 50, 0.3), (0, 1), constant_values=np.nan)))
    wanted = [peer.predict(*pair).est for pair in zip(users.tolist(), items.tolist(), strict=True)]
    assert model.fit(ratings).predict(users, items) == pytest.approx(wanted, abs=1e-4)


def test_a_count_a_threshold_or_both():
    ratings = Ratings.from_matrix([[3, None], [3, 1], [4, 2], [6, 5]])  # similarities 1, 1/2, 1/4

    def predict(k, least):
        return (
            UserKNN("euclidean", k, least, normalize=None, shrinkage=0).fit(ratings).predict(0, 1)
        )

    found = [predict(None, 0), predict(2, 0), predict(None, 0.5), predict(1, 0.5), predict(3, 0.6)]
    assert found == pytest.approx([3.25 / 1.75, 2 / 1.5, 2 / 1.5, 1, 1])


@pytest.mark.parametrize("kind", [UserKNN, ItemKNN])
def test_lists_sum_the_nearest_similarities(kind, isa):
    matrix = stars(jitter=0.5)
    rows = np.nan_to_num(matrix if kind is UserKNN else matrix.T)
    likeness = 1 - distance.squareform(distance.pdist(rows, "cosine")) - np.eye(len(rows))
    likeness[likeness < np.sort(likeness)[:, [-8]]] = 0
    values = np.sort(matrix[matrix == matrix])
    strengths = np.where(matrix == matrix, (2 * values.searchsorted(matrix) + 1) / len(values), 0)
    wanted = likeness @ strengths if kind is UserKNN else strengths @ likeness
    assert score_matrix(kind("cosine", 8).fit(named(matrix))) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("kind", [UserKNN, ItemKNN])
@pytest.mark.parametrize("normalize", ORACLES)
@pytest.mark.parametrize("rank_by", ["similarity", "rating"])
def test_explanations_add_up(kind, normalize, rank_by):
    model = kind(k=5, normalize=normalize, rank_by=rank_by).fit(named(stars()))
    for user, item, score, _ in model.recommend(["u000", "u007"], n=3):
        why = model.explain(user, item)
        assert why.score == pytest.approx(model.predict(user, item, clip=False))
        assert why.score == pytest.approx(why.base + sum(n.contribution for n in why.neighbours))
        assert model.explain(user, item, of="recommend").score == pytest.approx(score, rel=1e-5)
        assert len(why.neighbours) <= 5
        for other, _, rating, _ in why.neighbours:
            place = (
                (int(other[1:]), item - 100) if kind is UserKNN else (int(user[1:]), other - 100)
            )
            assert rating == stars()[place]


def test_what_is_stored_changes_no_result():
    ratings = named(stars())
    stored, lean = (ItemKNN("pearson", 5, store_all=own).fit(ratings) for own in (True, False))
    assert list(stored.recommend()) == list(lean.recommend())
    pairs = ratings.users, ratings.items[::-1]
    assert stored.predict(*pairs).tolist() == lean.predict(*pairs).tolist()
    assert not stored._spaces  # nothing was compared again


def test_the_threshold_comes_before_the_weighting():
    model = UserKNN("euclidean", None, 0.5).fit(Ratings.from_matrix([[1, 2], [1, 3], [1, 4]]))
    assert model.similar_users(0) == [(1, pytest.approx(0.5 / 101))]


def test_a_dislike_recommends_nothing():
    assert not ItemKNN().fit(named(stars() - 3)).recommend_for({100: -1}).score.any()


def test_purchases_do_not_correlate():
    with pytest.raises(ValueError, match="every value is 1, so nothing correlates"):
        ItemKNN("pearson").fit(Ratings([1, 2], [1, 2]))
