import copy
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
import safetensors.numpy

import fastml
from fastml import KeyedVectors, Word2Vec
from fastml._runtime.model_file import write_model

from ..corpora import MODES, assert_same_model


@pytest.fixture
def tiny():
    text = [["a", "new york", "中", 7, "a", ""]]
    return Word2Vec(text, min_count=1, vector_size=3, hs=1, sample=0, comment="mine")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("way", ["read", "mmap", "pickle", "deepcopy"])
def test_a_restored_model_trains_on_as_the_original_does(sentences, tmp_path, mode, way):
    model = Word2Vec(sentences, vector_size=10, epochs=1, workers=1, window=3, **MODES[mode])
    model.save(tmp_path / "model")
    saved = (tmp_path / "model").read_bytes()
    restored = {
        "read": lambda: Word2Vec.load(tmp_path / "model"),
        "mmap": lambda: fastml.load(tmp_path / "model", mmap=True),
        "pickle": lambda: pickle.loads(pickle.dumps(model)),
        "deepcopy": lambda: copy.deepcopy(model),
    }[way]()
    assert_same_model(restored, model)
    model.train(sentences)
    restored.train(sentences)
    assert_same_model(restored, model)
    assert (tmp_path / "model").read_bytes() == saved


def test_any_key_is_kept(tiny, tmp_path):
    tiny.save(tmp_path / "model")
    assert Word2Vec.load(tmp_path / "model").comment == "mine"
    tiny.wv.save(tmp_path / "vectors")
    wv = KeyedVectors.load(tmp_path / "vectors")
    assert wv.index_to_key == ["a", "new york", "中", 7, ""]
    assert wv.get_vecattr("a", "count") == 2
    np.testing.assert_array_equal(wv.vectors, tiny.wv.vectors)


def test_an_untrained_model_is_kept(tmp_path):
    Word2Vec(window=9).save(tmp_path / "model")
    assert fastml.load(tmp_path / "model").window == 9


def test_safetensors_reads_the_file(tiny, tmp_path):
    tiny.save(tmp_path / "model")
    arrays = safetensors.numpy.load_file(tmp_path / "model")
    np.testing.assert_array_equal(arrays["vectors"], tiny.wv.vectors)


def test_every_cut_and_every_altered_byte_is_caught(tiny, tmp_path):
    path = tmp_path / "model"
    tiny.save(path)
    good = path.read_bytes()
    for i in range(len(good)):
        for bad in good[:i], good[:i] + bytes([good[i] ^ 1]) + good[i + 1 :]:
            path.write_bytes(bad)
            with pytest.raises(ValueError, match=r"cannot load .*model: it"):
                fastml.load(path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("tree", lambda tree: tree + 1000),
        ("tree", lambda tree: tree[::-1]),
        ("key_ends", lambda ends: ends + 1000),
        ("key_ends", lambda ends: ends * 0),
        ("vectors", lambda rows: rows[:-1]),
        ("vectors", lambda rows: rows.astype(float)),
        ("output_nodes", lambda rows: rows[:1]),
        ("output_words", lambda rows: rows[:, :2]),
    ],
)
def test_right_checksums_do_not_let_wrong_shapes_in(tiny, tmp_path, name, change):
    state = tiny._state()
    state.arrays[name] = change(state.arrays[name])
    write_model(tmp_path / "model", "Word2Vec", state)
    with pytest.raises(ValueError, match="cannot load"):
        fastml.load(tmp_path / "model")


def test_other_files_are_explained(tiny, tmp_path, monkeypatch):
    path = tmp_path / "file"
    path.write_bytes(pickle.dumps(list(range(20))))
    with pytest.raises(ValueError, match=r"pickle.*load_word2vec_format"):
        fastml.load(path)
    safetensors.numpy.save_file({"a": np.ones(2)}, path)
    with pytest.raises(ValueError, match="not a fastml model"):
        fastml.load(path)
    tiny.wv.save(path)
    with pytest.raises(ValueError, match="holds a KeyedVectors, not a Word2Vec"):
        Word2Vec.load(path)
    with monkeypatch.context() as patch:
        patch.setattr("fastml._runtime.model_file.FORMAT_VERSION", 99)
        tiny.save(path)
    with pytest.raises(ValueError, match="later fastml"):
        fastml.load(path)


def test_saving_over_a_mapped_file(tiny, tmp_path):
    tiny.save(tmp_path / "model")
    mapped = fastml.load(tmp_path / "model", mmap="r")
    mapped.save(tmp_path / "model")
    assert_same_model(mapped, tiny)
    assert_same_model(fastml.load(tmp_path / "model"), tiny)


@pytest.mark.parametrize("keys", [["a", "b"], [*"abcdefg"]])
def test_keys_and_vectors_assigned_by_hand_are_kept(tiny, tmp_path, keys):
    tiny.wv.index_to_key, tiny.wv.key_to_index = keys, {key: i for i, key in enumerate(keys)}
    tiny.wv.vectors = np.ones((len(keys), 2))
    tiny.wv.save_word2vec_format(tmp_path / "text")
    assert (tmp_path / "text").read_text().splitlines()[1:] == [f"{key} 1 1" for key in keys]
    tiny.save(tmp_path / "model")
    assert_same_model(fastml.load(tmp_path / "model"), tiny)
    with pytest.raises(ValueError, match="build_vocab"):
        tiny.train([keys])


def test_added_attributes_raw_counts_and_locks_are_kept(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    tiny.build_vocab([["a", 7, 7]], keep_raw_vocab=True)
    tiny.source, tiny.helper, tiny.wv.vectors_lockf = {"year": 1998}, len, np.array([0, 1])
    with pytest.warns(UserWarning, match="helper: not JSON"):
        tiny.save("~/model")
    model = fastml.load("~/model")
    assert (model.source, model.raw_vocab) == ({"year": 1998}, {"a": 1, 7: 2})
    assert model.wv.vectors_lockf.tolist() == [0, 1]


@pytest.mark.parametrize("mmap", [False, True])
def test_a_file_of_format_1_opens_whole(mmap):
    model = fastml.load(Path(__file__).parents[1] / "saved" / "word2vec-format-1.fastml", mmap)
    assert (model.window, model.comment, model.loss_history) == (3, "format 1", [2, 1.5])
    assert model.wv[["a", "中", 7]].tolist() == [[1, 2], [3, 4], [5, 6]]
    assert model.raw_vocab == {key: model.wv.get_vecattr(key, "count") for key in ("a", "中", 7)}
    assert (model.syn1neg.tolist(), model.syn1.tolist()) == ([[0.25] * 2] * 3, [[-0.5] * 2] * 2)
    assert model.train([["a", 7]]) == (4, 4)


def test_a_mapped_file_answers_without_listing_its_keys(tiny, tmp_path):
    tiny.wv.set_vecattr("a", "tag", "article")
    tiny.wv.save(tmp_path / "vectors")
    wv = KeyedVectors.load(tmp_path / "vectors", mmap=True)
    assert [wv.get_index(key) for key in tiny.wv.index_to_key] == [0, 1, 2, 3, 4]
    assert ("b" in wv, 1.5 in wv, len(wv), wv.get_vecattr("a", "tag")) == (
        False,
        False,
        5,
        "article",
    )
    assert wv.most_similar("中") == tiny.wv.most_similar("中")
    assert not wv._keys
    assert not wv.vectors.flags.writeable
    wv["b"] = [1, 2, 3]
    assert wv.index_to_key == [*tiny.wv.index_to_key, "b"]


@pytest.mark.parametrize("mmap", [False, True])
def test_the_other_classes_of_format_1_open_whole(mmap):
    def load(kind):
        return fastml.load(Path(__file__).parents[1] / "saved" / f"{kind}-format-1.fastml", mmap)

    wv = load("keyedvectors")
    assert (wv[["中", 7]].tolist(), wv.get_vecattr(7, "tag")) == ([[1, 2], [3, 4]], "seven")
    assert dict(load("phrases").vocab) == {"bank": 3, "中国": 3, "bank-of-中国": 3}
    for model in load("phrases"), load("frozenphrases"):
        assert model.export_phrases() == {"bank-of-中国": pytest.approx(2 / 9 * 3)}
        assert model[["of", "bank", "of", "中国"]] == ["of", "bank-of-中国"]


def test_joblib_sends_a_mapped_array_as_its_file(tmp_path):
    def origin(rows):
        return str(rows.filename), rows.tolist()

    wv = fastml.KeyedVectors(2)
    wv.add_vectors(["a", "b"], [[1, 2], [3, 4]])
    wv.save(tmp_path / "saved")
    rows = fastml.load(tmp_path / "saved", mmap=True)._rows
    sent = joblib.Parallel(2)([joblib.delayed(origin)(rows)])
    assert sent == [(str(tmp_path / "saved"), [[1, 2], [3, 4]])]
