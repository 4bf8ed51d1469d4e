"""`NeuralLM`'s network in PyTorch."""

import math

import numpy as np
import torch
from torch.nn import functional

from fastml.lm._network import contexts_of
from fastml.lm.network import Network
from fastml.lm.training import DECAYED, MEMORY, RATE_SHARES, Sampler, rate_share


def forward(tables, contexts, settings, is_training):
    vectors, hidden, hidden_biases, output, output_biases = tables
    inputs = functional.embedding(contexts, vectors).flatten(1)
    inputs = functional.dropout(inputs, settings.dropout, is_training)
    values = torch.tanh(functional.linear(inputs, hidden, hidden_biases[:, 0]))
    values = functional.dropout(values, settings.dropout, is_training)
    return functional.linear(values, output, output_biases[:, 0])


def sampled_steps(tables, counts, settings, random):
    """fastml's own method: the same candidates and optimizer, touching only a batch's rows."""
    sampler = Sampler(counts, settings.n_samples, settings.batch_size)
    squares, lasts = ([torch.zeros(len(table)) for table in tables] for _ in range(2))

    def step(number, rate, contexts, targets):
        batch = sampler.batch(contexts, targets, random)
        words, candidates = (
            torch.from_numpy(batch.words).long(),
            torch.from_numpy(batch.candidates).long(),
        )
        rows = [words, slice(None), slice(None), candidates, candidates]
        parts = [
            (
                table.detach() if isinstance(own, slice) else table.index_select(0, own)
            ).requires_grad_()
            for table, own in zip(tables, rows, strict=True)
        ]
        logs, targets = torch.from_numpy(batch.log_chances), torch.from_numpy(batch.targets).long()
        places = torch.from_numpy(batch.word_places).reshape(contexts.shape)
        scores = forward([*parts[:4], parts[4] - logs[:, None]], places, settings, True)
        scores.scatter_add_(1, targets[:, None], logs[targets, None])
        functional.cross_entropy(scores, targets, reduction="sum").backward()
        with torch.no_grad():
            for name, table, own, part, square, last in zip(
                Network._fields, tables, rows, parts, squares, lasts, strict=True
            ):
                waited, last[own], own_rate = number - last[own], number, rate * RATE_SHARES[name]
                means = torch.linalg.vector_norm(part.grad, dim=1) ** 2 / part.shape[1]
                square[own] = now = square[own] * MEMORY**waited + (1 - MEMORY) * means
                paces = own_rate / ((now / (1 - MEMORY**number)).sqrt() + 1e-8)
                part.mul_(
                    torch.exp(waited * -own_rate * settings.weight_decay * (name in DECAYED))[
                        :, None
                    ]
                )
                part.addcmul_(part.grad, paces[:, None], value=-1)
                if not isinstance(own, slice):
                    table.index_copy_(0, own, part)

    return step


def plain_steps(tables, counts, settings, random):
    """What is usually written: the full softmax and AdamW."""
    optimizer = torch.optim.AdamW([table.requires_grad_() for table in tables], fused=True)

    def step(number, rate, contexts, targets):
        optimizer.param_groups[0]["lr"] = rate / 2
        optimizer.zero_grad()
        scores = forward(tables, torch.from_numpy(contexts), settings, True)
        functional.cross_entropy(scores, torch.from_numpy(targets).long()).backward()
        optimizer.step()

    return step


def train(stream, counts, settings, steps):
    """Return the network after the epochs of a `NeuralLM`'s settings."""
    random, width = np.random.default_rng(0), settings.order - 1
    torch.manual_seed(0)
    network = Network.started(counts, width, settings.vector_size, settings.hidden_size, random)
    step = steps(list(map(torch.from_numpy, network)), counts, settings, random)
    places, size = np.flatnonzero(stream >= 0), settings.batch_size
    n_batches = math.ceil(len(places) / size)
    for number in range(settings.n_epochs * n_batches):
        if not (start := number % n_batches * size):
            random.shuffle(places)
        own = places[start : start + size]
        rate = settings.learning_rate * rate_share(number, settings.n_epochs * n_batches)
        step(number + 1, rate, contexts_of(stream, own, width), stream[own])
    return network
