"""What to do instead, for each gensim name that fastml lacks."""

from collections.abc import Mapping

RENAMED_PARAMETERS = {"size": "vector_size", "iter": "epochs"}

VECTORS = {
    "vocab": "use key_to_index, index_to_key and get_vecattr(key, 'count')",
    "index2word": "use index_to_key",
    "index2entity": "use index_to_key",
    "syn0": "use vectors",
    "syn0norm": "use get_normed_vectors()",
    "vectors_norm": "use get_normed_vectors()",
    "word_vec": "use get_vector",
    "wv": "use the KeyedVectors itself",
    "add": "use add_vectors",
    "accuracy": "use evaluate_word_analogies",
    "words_closer_than": "use closer_than",
    "init_sims": "leave the call out, or for replace=True use unit_normalize_all()",
    "sort_by_descending_frequency": "use vectors_for_all with the keys in the order you want",
    "resize_vectors": "use add_vectors",
    "allocate_vecattrs": "leave the call out: set_vecattr allocates",
    "wmdistance": "export with save_word2vec_format, and use gensim's",
}

MODEL = {
    **{name: f"use {new}" for name, new in RENAMED_PARAMETERS.items()},
    "layer1_size": "use vector_size",
    "vocab": "use wv.key_to_index",
    "vocabulary": "use wv.key_to_index",
    "index2word": "use wv.index_to_key",
    "syn0": "use wv.vectors",
    "trainables": "use syn1neg, syn1 and wv.vectors_lockf",
    "init_sims": "leave the call out, or for replace=True use wv.unit_normalize_all()",
    "load_word2vec_format": "use KeyedVectors.load_word2vec_format",
    "scan_vocab": "use build_vocab",
    "prepare_vocab": "use build_vocab",
    "reset_from": "use build_vocab_from_freq with the other model's counts",
    "score": "scoring sentences is not supported",
    "estimate_memory": "a model that cannot fit is refused, with its size, by build_vocab",
    "compute_loss": "the loss is always computed; see loss_history",
    "lifecycle_events": "events go to the 'fastml' logger",
    "min_alpha_yet_reached": "the rate falls linearly from alpha to min_alpha in each train call",
}


def no_attribute(owner: object, name: str, hints: Mapping[str, str]) -> AttributeError:
    """Return the error for a missing attribute."""
    hint = f"; {hints[name]}" if name in hints else ""
    return AttributeError(f"{type(owner).__name__} has no attribute {name!r}{hint}")
