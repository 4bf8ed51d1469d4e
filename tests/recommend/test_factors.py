import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastml import ImplicitALS, LatentFactorModel, Ratings, SVDRecommender, evaluate
from fastml._neighbors._inner import Catalog
from fastml._neighbors.inner import highest_products
from fastml._runtime.arrays import as_padded
from fastml.recommend._ridge import solve_ridge
from fastml.recommend.descent import Descent

from .data import named, score_matrix, stars


def history(matrix, user):
    return {item: value for item, value in enumerate(matrix[user]) if value == value}


@pytest.mark.parametrize("n_factors", [1, 16, 37])
def test_a_step_is_the_gradients(n_factors, isa):
    values = np.random.default_rng(0).normal(size=21)
    rows = Ratings(range(21), range(21), values)._by_user
    descent = Descent(rows, rows.counts, (0.5, 2), n_factors, 0, 1)
    descent.start(0.3)
    p, q = descent.users.astype(float), descent.items[descent.item_rows].astype(float)
    errors, pace = (values - 0.5) / 2 - (p * q).sum(axis=1), 1.01**-0.5
    assert descent.run_epoch((0.1, 0.2, 0.3, 0.4)) == pytest.approx(errors @ errors, rel=1e-5)
    assert descent.users == pytest.approx(
        p + 0.1 * pace * (errors[:, None] * q - 0.2 * p), abs=1e-6
    )
    assert descent.items == pytest.approx(
        q + 0.1 * pace * (errors[:, None] * p - 0.2 * q), abs=1e-6
    )
    assert descent.user_extras[:, 0] == pytest.approx(0.3 * pace * errors, abs=1e-6)


@pytest.mark.parametrize("biased", [True, False])
def test_sgd_finds_a_low_rank_matrix(biased, isa):
    random = np.random.default_rng(0)
    truth = 3 + random.normal(size=(300, 3)) @ random.normal(size=(3, 200)) / 2
    train, test = Ratings.from_matrix(truth).split(0.5)
    model = LatentFactorModel(8, 60, biased, regularization=1e-3).fit(train)
    assert evaluate(model, test).rmse < 0.03
    assert model.loss_history_[-1] < 0.03 < model.loss_history_[0]
    parts = model.mean_ + model.user_biases_[:, None] + model.item_biases_
    assert parts.any() == biased
    assert score_matrix(model) == pytest.approx(
        parts + model.user_factors_ @ model.item_factors_.T, abs=1e-4
    )


@pytest.mark.parametrize("biased", [True, False])
def test_a_user_folds_in_where_sgd_ends(biased):
    model = LatentFactorModel(4, 3000, biased, learning_rate=0.1).fit(Ratings.from_matrix(stars()))
    assert model.fold_in(history(stars(), 3)) == pytest.approx(model.user_factors_[3], abs=0.01)
    assert not model.fold_in({999: 5}).any()


def test_early_stopping_keeps_the_best_epoch():
    train, held_out = named(stars()).split()
    model = LatentFactorModel(30, 500, learning_rate=0.1, regularization=0, patience=3).fit(
        train, held_out
    )
    assert len(model.validation_history_) == np.argmin(model.validation_history_) + 4 < 100
    assert evaluate(model, held_out).rmse == pytest.approx(min(model.validation_history_))


def test_heavy_tails_do_not_make_the_default_diverge():
    matrix = stars(400, 300) ** np.random.default_rng(0).exponential(1.3, (400, 300))
    model = LatentFactorModel().fit(Ratings.from_matrix(matrix))
    assert np.abs(score_matrix(model)).max() < 10 * np.nanmax(matrix)
    with pytest.raises(FloatingPointError, match="lower learning_rate"):
        LatentFactorModel(learning_rate=50).fit(named(stars()))


@pytest.mark.parametrize("n_factors", [1, 5, 21])
def test_als_solves_its_normal_equations(n_factors, isa):
    matrix = stars() - 2  # with dislikes, and zeros
    model = ImplicitALS(n_factors, 200, regularization=2, alpha=1.5, confidence="linear")
    p, q = model.fit(Ratings.from_matrix(matrix)).user_factors_, model.item_factors_
    weighted = (1 + 1.5 * np.abs(np.nan_to_num(matrix))) * (p @ q.T - (matrix > 0))
    assert np.abs(weighted.T @ p + 2 * q).max() < 2e-3
    assert model.fold_in(history(matrix, 3)) == pytest.approx(p[3], abs=2e-3)


def test_als_needs_something_liked():
    with pytest.raises(ValueError, match="no value is above 0"):
        ImplicitALS().fit(Ratings([1, 2], [1, 2], [0, -1]))


@pytest.mark.parametrize("values", ["binary", "raw"])
def test_the_svd_is_numpys(values):
    matrix = np.nan_to_num(stars()) if values == "raw" else 1.0 * (stars() > 0)
    U, s, Vt = np.linalg.svd(matrix)
    model = SVDRecommender(5, values=values).fit(Ratings.from_matrix(stars()))
    assert model.singular_values_ == pytest.approx(s[:5])
    assert score_matrix(model) == pytest.approx(U[:, :5] * s[:5] @ Vt[:5], abs=1e-4)
    assert abs(model.fold_in(history(stars(), 3))) == pytest.approx(
        abs(matrix[3] @ Vt[:5].T / s[:5]), abs=1e-5
    )


def test_a_centred_svd_predicts_better_than_the_means():
    train, test = named(stars(400, 200)).split()
    result = evaluate(SVDRecommender(3, values="centered").fit(train), test)
    assert result.rmse < 0.85 * result.popularity.rmse


@given(
    st.integers(0, 2**32),
    st.integers(1, 700),
    st.integers(1, 70),
    st.integers(1, 30),
    st.floats(0, 6),
)
def test_highest_products_are_exact(isa, seed, n, dim, k, spread):
    random = np.random.default_rng(seed)
    rows, queries = (
        random.normal(size=(m, dim)) * np.exp(spread * random.normal(size=(m, 1))) for m in (n, 150)
    )
    rows[::9], queries[::9], rows[1::5] = (
        0,
        0,
        rows[-1] * (1 + 1e-5 * random.normal(size=rows[1::5].shape)),
    )
    rows, queries = as_padded(rows.astype("f")), as_padded(queries.astype("f"))
    is_open, is_allowed = random.random((150, n)) < 0.9, random.random(n) < 0.9
    skipped = (
        np.append(0, (~is_open).sum(axis=1).cumsum()),
        np.nonzero(~is_open)[1].astype(np.int32),
    )
    catalog = Catalog(rows, np.arange(n, dtype=np.int32))
    found, scores = highest_products(catalog, queries, k, skipped, is_allowed, 2)
    every, all_scores = highest_products(catalog, queries, n + k, skipped, is_allowed, 1)
    assert (found.tolist(), scores.tolist()) == (every[:, :k].tolist(), all_scores[:, :k].tolist())
    assert ((every >= 0).sum(axis=1) == (is_open & is_allowed).sum(axis=1)).all()
    terms = queries[:, np.newaxis].astype(float) * rows[found]
    assert (np.abs(scores - terms.sum(axis=2)) <= 1e-5 * np.abs(terms).sum(axis=2))[
        found >= 0
    ].all()


@pytest.mark.parametrize("dim", [1, 5, 7, 8, 16, 64, 101])
@pytest.mark.parametrize("n", [1, 48, 130])
def test_a_ridge_solution_is_lapacks(isa, n, dim):
    random = np.random.default_rng([n, dim])
    rows, others = random.normal(size=(n, dim)), random.normal(size=(3, dim))
    base, (weights, targets) = others.T @ others + 0.1 * np.eye(dim), random.random((2, n))
    wanted = np.linalg.solve(base + (rows.T * weights) @ rows, targets @ rows)
    assert solve_ridge(base, rows, weights, targets) == pytest.approx(wanted, rel=1e-8)


def test_a_singular_ridge_problem_has_a_finite_solution():
    ones = np.ones(1)
    assert solve_ridge(np.zeros((2, 2)), np.ones((1, 2)), ones, ones).tolist() == [1, 0]
