"""Memory and time for each token on a very large corpus, and on a tenth of it.

    python -m bench.scale FOLDER [--tokens N]

The text is generated into FOLDER, about three bytes a token. Its words follow Zipf's law without
end, so the vocabulary keeps growing. Both runs use the whole corpus's vocabulary.
"""

import argparse
import itertools
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import fastml
from fastml._runtime.files import replacing
from fastml._runtime.threads import count_threads, run_tasks

N_FILES, SENTENCE, BATCH = 100, 20, 500_000
EXPONENT, OFFSET = 1.35, 12  # in a billion tokens, 1.4 million words occur five times


def generate(path: Path, n_tokens: int, seed: int) -> None:
    """Write words that spell their rank in base 26."""
    random = np.random.default_rng(seed)
    with replacing(path) as file:
        for _ in range(n_tokens // BATCH):
            ranks = OFFSET * ((1 - random.random(BATCH)) ** (-1 / (EXPONENT - 1)) - 1)
            rest = np.minimum(ranks, 26.0**9).astype(np.int64) + 1
            letters = np.zeros((BATCH, 11), np.uint8)
            for column in range(10):
                letters[:, column] = np.where(rest, ord("a") + rest % 26, 0)
                rest //= 26
            letters[:, -1], letters[SENTENCE - 1 :: SENTENCE, -1] = ord(" "), ord("\n")
            file.write(letters[letters > 0].data)


def _megabytes(field: str) -> float:
    match = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert match is not None
    return int(match[1]) * 1024 / 1e6


def measure(paths: list[Path]) -> dict[str, float]:
    """Train an epoch on every file, then one on a tenth of them."""
    started = time.perf_counter()
    corpus, model = fastml.Corpus(paths), fastml.Word2Vec(epochs=1)
    model.build_vocab(corpus)
    facts = {"tokens": corpus.n_words, "words": len(model.wv)}
    figures: dict[str, float] = {**facts, "read and count, s": time.perf_counter() - started}
    for name in "whole", "tenth":
        if name == "tenth":
            del corpus
            corpus = fastml.Corpus(paths[: N_FILES // 10])
        started = time.perf_counter()
        model.train(corpus)
        figures[f"{name}, ns a token"] = (time.perf_counter() - started) / corpus.n_words * 1e9
        figures[f"peak after {name}, MB"] = _megabytes("VmHWM")
    keys, rows = model.wv.index_to_key, model.wv.key_to_index
    objects = itertools.chain([keys, rows, model.wv.expandos["count"]], keys, rows.values())
    figures["keys and counts, MB"] = sum(map(sys.getsizeof, objects)) / 1e6
    return figures | {"matrices, MB": 2 * len(keys) * model.vector_size * 4 / 1e6}


def main() -> None:
    """Generate what is missing, and measure in a new process."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tokens", type=int, default=10**9)
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    paths = [given.folder / f"{given.tokens}-{i:03}.txt" for i in range(N_FILES)]
    if given.measure:
        print(json.dumps(measure(paths), indent=1))
        return
    given.folder.mkdir(parents=True, exist_ok=True)
    missing = [i for i, path in enumerate(paths) if not path.exists()]
    run_tasks(lambda i: generate(paths[i], given.tokens // N_FILES, i), missing, count_threads())
    subprocess.run([sys.executable, "-m", "bench.scale", *sys.argv[1:], "--measure"], check=True)


if __name__ == "__main__":
    main()
