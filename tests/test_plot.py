import subprocess
import sys
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.font_manager import fontManager

import fastml
from fastml import plot
from fastml.plot import fonts, pictures
from fastml.plot.raster import rasterise

from .recommend.data import named, stars

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _closed():
    yield
    pyplot.close("all")


@pytest.fixture
def random():
    return np.random.default_rng(0)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def colour_at(ax, point):
    ax.figure.canvas.draw()
    x, y = ax.transData.transform(point).astype(int)
    return np.asarray(ax.figure.canvas.buffer_rgba())[::-1][y, x, :3]


def vectors(keys, random):
    wv = fastml.KeyedVectors(8)
    wv.add_vectors(keys, random.normal(size=(len(keys), 8)))
    return wv


def test_it_loads_lazily_and_names_its_extra():
    code = "import fastml, sys; assert 'matplotlib' not in sys.modules; "
    code += "sys.modules['matplotlib'] = None; fastml.plot"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert error.endswith("pip install '.[plot]'\n")


def test_few_points_are_dots_crosses_and_centres():
    _, given = pyplot.subplots()
    ax = plot.clusters([[0, 0], [0, 1], [5, 5], [9, 0]], [0, 0, 7, -1], [[0, 0.5]], ax=given)
    assert ax is given
    dots, crosses, centres = (own.get_offsets().tolist() for own in ax.collections)
    assert (dots, crosses, centres) == ([[0, 0], [0, 1], [5, 5]], [[9, 0]], [[0, 0.5]])
    assert legend(ax) == ["0 (2)", "7 (1)", "outliers (1)", "centres"]


def test_more_columns_are_projected_with_their_centres(random):
    X = random.normal(size=(50, 4)) * [5, 3, 1, 1]
    ax, model = plot.clusters(X, np.zeros(50, int), X[:2]), fastml.PCA(2).fit(X)
    np.testing.assert_allclose(ax.collections[0].get_offsets(), model.transform(X))
    np.testing.assert_allclose(ax.collections[1].get_offsets(), model.transform(X[:2]))
    assert f"component 2 ({model.explained_variance_ratio_[1]:.1%}" in ax.get_ylabel()


def test_a_cell_has_its_commonest_label_and_every_point_counts():
    points = np.array([[0, 0]] * 5 + [[1, 0]] + [[1, 1]] * 2)
    raster = rasterise(points, np.array([2, 1, 1, 1, 2, 0, 2, 2]), 2, 2)
    assert raster.counts.tolist() == [[5, 1], [0, 2]]
    assert raster.leaders[raster.counts > 0].tolist() == [1, 0, 2]
    opacity = raster.image(np.eye(3))[..., 3]
    assert opacity[0, 0] == 1 > opacity[1, 1] > opacity[0, 1] > opacity[1, 0] == 0


@pytest.mark.parametrize("n_outliers", [1, 30_000])
def test_a_lone_outlier_shows_among_many_points(random, n_outliers):
    labels = np.repeat([-1, 0, 1], [n_outliers, 100_000, 100_000])
    X = random.normal(size=(len(labels), 2)) + 10 * labels[:, None]
    X[0] = 20, -20
    ax = plot.clusters(X, labels)
    assert len(ax.images) == 1
    assert colour_at(ax, X[0]).max() < 128
    np.testing.assert_allclose(colour_at(ax, (0, 0)), [31, 119, 180], atol=30)
    np.testing.assert_allclose(colour_at(ax, (10, 10)), [255, 127, 14], atol=30)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (3, 1), (30_000, 2)])
def test_points_that_are_all_alike(shape):
    ax = plot.clusters(np.ones(shape), np.full(shape[0], -1), np.ones((1, shape[1])))
    ax.figure.canvas.draw()
    assert legend(ax) == [f"outliers ({shape[0]:,})", "centres"]


def test_many_clusters_get_no_legend(random):
    assert plot.clusters(random.random((40, 2)), np.arange(40)).get_legend() is None


def test_text_stays_text(random):
    ax = plot.clusters([[0, 0], [1, 1]], ["_a", r"$\oops$"], names=[r"$\x$", "y"])
    assert legend(ax) == [r"$\oops$ (1)", "_a (1)"]
    ax.figure.canvas.draw()  # which would fail on either formula
    assert plot.words(vectors([r"$\oops$", 7], random)).texts[0].get_text() == r"$\oops$"


def test_k_distances_trace_the_whole_curve(random):
    distances = random.exponential(size=200_000)
    ax = plot.k_distances(distances, eps=1)
    shares, heights = ax.lines[0].get_data()
    assert len(shares) < 13_000
    assert (heights == np.sort(distances)[np.rint(shares * 200_000).astype(int) - 1]).all()
    assert (heights[0], heights[-1]) == (distances.min(), distances.max())
    assert legend(ax) == [f"eps = 1: {(distances <= 1).mean():.1%} of the points are core"]
    ax = plot.k_distances([[0, 0], [1, 1], [101, 101]], 2, metric="manhattan")
    assert (ax.lines[0].get_ydata().tolist(), ax.get_yscale()) == ([2, 2, 200], "log")


def test_explained_variance():
    ax = plot.explained_variance(fastml.PCA().fit([[-2, 0], [2, 0], [0, -1], [0, 1]]))
    assert [bar.get_height() for bar in ax.patches] == pytest.approx([0.8, 0.2])
    assert ax.lines[0].get_ydata() == pytest.approx([0.8, 1])


def test_labels_do_not_overlap(random):
    ax = plot.words(vectors([f"word{i}" for i in range(120)], random))
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.texts if label.get_text()]
    assert len(boxes) == 100
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_fonts(random, monkeypatch):
    wv, file = vectors(["a", "b", "北京"], random), fontManager.findfont("DejaVu Serif")
    for font in "DejaVu Serif", file:
        assert plot.words(wv, ["a", "b"], font).texts[0].get_fontproperties().get_file() == file
    with pytest.raises(ValueError, match="neither a file nor"):
        plot.words(wv, font="No Such Font")
    with pytest.raises(ValueError, match="not a TrueType"):
        plot.words(wv, font=__file__)
    bundled = [own for own in fontManager.ttflist if matplotlib.get_data_path() in own.fname]
    monkeypatch.setattr(fontManager, "ttflist", bundled)
    with pytest.raises(ValueError, match="no font has the characters of '北京'"):
        plot.words(wv)


def test_an_installed_font_is_found_for_chinese(random):
    try:
        fonts.as_text("北京上海")
    except ValueError:
        pytest.skip("no font for Chinese is installed")
    plot.words(vectors(["北京", "上海"], random)).figure.canvas.draw()  # a box would warn


def test_losses():
    train, valid = named(stars(60, 40)).split(0.2, random_state=0)
    model = fastml.LatentFactorModel(random_state=0).fit(train, validation=valid)
    ax = plot.loss(model)
    training, validation, best = (list(line.get_ydata()) for line in ax.lines)
    assert (training, validation) == (model.loss_history_, model.validation_history_)
    assert (best, ax.get_ylabel()) == ([min(validation)], "RMSE")
    model = fastml.NeuralLM(n_epochs=2).fit([["a", "b", "c"]] * 20)
    ax = plot.loss(model)
    assert (list(ax.lines[0].get_ydata()), ax.get_ylabel()) == (model.loss_history_, "perplexity")
    assert list(plot.loss(SimpleNamespace(loss_curve_=[3, 2])).lines[0].get_ydata()) == [3, 2]


@pytest.mark.parametrize(("channels", "dtype"), [((), "u1"), ((2,), "u2"), ((3,), "f4")])
def test_ranks_are_those_of_compress_image_from_one_solution(random, monkeypatch, channels, dtype):
    pixels, calls = random.integers(0, 256, (30, 40, *channels)).astype(dtype), []
    monkeypatch.setattr(
        pictures, "compress_image", lambda *own: calls.append(own) or fastml.compress_image(*own)
    )
    panels = plot.ranks(pixels, [2, 9, 4, 1])
    assert (len(panels), len(panels[0].figure.axes), len(calls)) == (5, 5, 1)
    for panel, rank in zip(panels, [2, 9], strict=False):
        small = fastml.compress_image(pixels, rank)
        assert (
            panel.get_title() == f"rank {rank}\nratio {small.ratio:.1f}, PSNR {small.psnr:.1f} dB"
        )


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.clusters([[0, 1]], [0, 1]), "X has 1 rows"),
        (lambda: plot.clusters([[0, np.nan]], [0]), "NaN"),
        (lambda: plot.k_distances([1, np.nan]), "none is NaN"),
        (lambda: plot.explained_variance(fastml.PCA()), "fit a PCA"),
        (lambda: plot.loss(fastml.Word2Vec()), "no history"),
        (lambda: plot.loss(fastml.NeuralLM()), "no history"),
        (lambda: plot.words(fastml.KeyedVectors(3)), "two words"),
        (lambda: plot.ranks(np.ones((4, 4)), [5]), "more than"),
    ],
)
def test_a_mistake_leaves_no_figure(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("dtype", [float, object])
def test_whole_labels_of_any_type(dtype):
    ax = plot.clusters([[0, 0], [1, 1], [2, 0]], np.array([0.0, 0.0, -1.0], dtype))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0 (2)", "outliers (1)"]


@pytest.mark.parametrize("labels", [[0, np.nan], [0, None], ["a", None]])
def test_a_missing_label_is_refused(labels):
    with pytest.raises(ValueError, match="row 1 has no label"):
        plot.clusters([[0, 0], [1, 1]], labels)


def test_values_too_large_to_draw():
    plot.clusters([[-1e300, 0], [1e300, 1]]).figure.canvas.draw()
    with pytest.raises(ValueError, match="rescale"):
        plot.clusters([[-1e308, 0], [1e308, 1]])
