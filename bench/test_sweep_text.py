"""Every call of the word and language models, on tiny, usual and ten-times inputs."""

import itertools
from functools import cache

import pytest

import fastml

from .peers import library, peer
from .sweep import count, digest, every_size, sentences, write_text

pytestmark = [pytest.mark.filterwarnings("ignore"), every_size]
against_gensim = pytest.mark.parametrize("contender", ["fastml", "gensim"])


def text(size):
    return sentences(count(size, 2000, 500_000))


@cache
def trained(contender, size):
    """Return a model with the vectors that fastml learns."""
    model = library(contender, "models").Word2Vec(min_count=2, epochs=1, workers=1)
    model.build_vocab(text(size))
    if contender == "fastml":
        model.train(text(size))
    else:
        own, order = trained("fastml", size), model.wv.index_to_key
        model.wv.vectors[:] = own.wv[order]
        model.syn1neg[:] = own.syn1neg[list(map(own.wv.get_index, order))]
    return model


@against_gensim
@pytest.mark.parametrize("source", ["lists", "file"])
def test_word2vec_fit(race, contender, size, source, threads, tmp_path):
    kind, lines = library(contender, "models").Word2Vec, text(size)
    given = (
        {"sentences": lines}
        if source == "lists"
        else {"corpus_file": write_text(tmp_path / "in", lines)}
    )
    race(f"Word2Vec, from {source}, {size}", lambda: kind(workers=threads, **given), rounds=None)


def scores(ranked):
    return [score for _, score in ranked]


QUERIES = {
    "[word]": lambda wv, words: wv[words[0]],
    "[words]": lambda wv, words: wv[words],
    "similarity": lambda wv, words: wv.similarity(words[0], words[1]),
    "n_similarity": lambda wv, words: wv.n_similarity(words[:5], words[5:]),
    "get_mean_vector": lambda wv, words: wv.get_mean_vector(words),
    "doesnt_match": lambda wv, words: wv.doesnt_match(words[:5]),
    "most_similar": lambda wv, words: scores(wv.most_similar(words[0])),
    "an analogy": lambda wv, words: scores(wv.most_similar(words[:2], words[2:3])),
    "most_similar_cosmul": lambda wv, words: scores(wv.most_similar_cosmul(words[:2], words[2:3])),
    "distances": lambda wv, words: wv.distances(words[0]),
    "rank": lambda wv, words: wv.rank(words[0], words[1]),
    "get_normed_vectors": lambda wv, words: wv.get_normed_vectors(),
}


@against_gensim
@pytest.mark.parametrize("query", QUERIES)
def test_query(race, contender, size, query):
    wv, words = trained(contender, size).wv, trained("fastml", size).wv.index_to_key[5:105:5]
    race(f"KeyedVectors, {query}, {size}", lambda: QUERIES[query](wv, words), digest, None)


@against_gensim
@pytest.mark.parametrize(
    "call", ["predict_output_word", "save", "load", "save text", "load text", "load binary"]
)
def test_word2vec_method(race, contender, size, call, tmp_path):
    model, path, binary = trained(contender, size), str(tmp_path / "file"), "binary" in call
    words = trained("fastml", size).wv.index_to_key[:4]
    model.save(path) if call == "load" else model.wv.save_word2vec_format(path, binary=binary)
    own = {
        "predict_output_word": lambda: scores(model.predict_output_word(words)),
        "save": lambda: model.save(path),
        "load": lambda: type(model).load(path).wv.vectors,
        "save text": lambda: model.wv.save_word2vec_format(path),
    }.get(call, lambda: type(model.wv).load_word2vec_format(path, binary=binary).vectors)
    race(f"Word2Vec, {call}, {size}", own, digest, None)


@against_gensim
@pytest.mark.parametrize("call", ["fit", "freeze", "[sentence]", "[corpus]"])
def test_phrases_method(race, contender, size, call):
    kind, lines = library(contender, "models").Phrases, text(size)
    model = kind(lines) if call != "fit" else None
    frozen, each = call[0] == "[" and model.freeze(), itertools.cycle(lines)
    own = {
        "fit": lambda: kind(lines),
        "freeze": lambda: len(model.freeze().phrasegrams),
        "[sentence]": lambda: frozen[next(each)],
        "[corpus]": lambda: sum(map(len, frozen[lines])),
    }[call]
    race(f"Phrases, {call}, {size}", own, digest, None)


@pytest.mark.parametrize("contender", ["fastml", "kenlm"])
@pytest.mark.parametrize("call", ["score", "full_scores", "perplexity", "load", "load_arpa"])
def test_ngram_method(race, run, contender, size, call, tmp_path):
    """Of order 3. A query is for a thousand sentences in turn."""
    arpa, saved = str(tmp_path / "model.arpa"), str(tmp_path / "model")
    own = fastml.NgramModel(3).fit(text(size))
    own.save_arpa(arpa)
    load = load_arpa = peer("kenlm").Model if contender == "kenlm" else None
    if contender == "kenlm":
        run("build_binary", arpa, saved)
    else:
        own.save(saved)
        load, load_arpa = lambda path: fastml.load(path, mmap=True), fastml.NgramModel.load_arpa
    model = load(saved)
    lines = [" ".join(words[::-1] if i % 2 else words) for i, words in enumerate(text(size)[:1000])]
    n_tokens = sum(len(line.split()) + 1 for line in lines)
    calls = {
        "score": lambda: [model.score(line) for line in lines],
        "full_scores": lambda: [own[0] for line in lines for own in model.full_scores(line)],
        "perplexity": lambda: (
            model.perplexity(lines)
            if contender == "fastml"
            else 10 ** -(sum(map(model.score, lines)) / n_tokens)
        ),
        "load": lambda: load(saved).score(lines[0]),
        "load_arpa": lambda: load_arpa(arpa).score(lines[0]),
    }
    race(f"NgramModel.{call}, {size}", calls[call], digest, None)
