"""Chooses the vectors' shape and the ranking's weights on validation pairs."""

from collections.abc import Iterable

import numpy as np
from scipy import optimize, special

from eges.core.arrays import Floats
from eges.core.ranking import Ranker, Weights
from eges.models.metrics import Pairs, cosine_gains
from eges.models.shaping import Shape, Shaper, smooth

_PROJECTIONS = (
    Shape(),
    Shape(centred=True),
    Shape(centred=True, with_context=True),
    Shape(centred=True, whitened=True),
    Shape(centred=True, whitened=True, with_context=True),
)
_SMOOTHING = (1, 2, 3, 4, 6, 8)
_POPULARITY = (0.1, 0.2, 0.35, 0.5, 0.7)
_MAX_RIVALS = 50_000
_PRIOR_SHARPNESS = 7  # the usual weight of cosine in the softmax, before scaling it to 1


def choose_shape(shaper: Shaper, pairs: Pairs, smoothing: int | None) -> Shape:
    """One choice at a time: the projection, the smoothing unless it is given, the popularity."""
    size = len(shaper.events)
    rivals = np.unique(np.linspace(0, size - 1, _MAX_RIVALS).astype(int))

    def best(trials: Iterable[tuple[Shape, Floats]], past_peak: bool) -> tuple[Shape, Floats]:
        """Each trial comes with its smoothed vectors."""
        winner, record = None, -np.inf
        for shape, vectors in trials:
            gain = cosine_gains(shaper.lifted(vectors, shape), pairs, rivals, size).mean()
            if gain > record:
                winner, record = (shape, vectors), gain
            elif not past_peak:
                break
        assert winner
        return winner

    def projections() -> Iterable[tuple[Shape, Floats]]:
        for shape in _PROJECTIONS:
            shape = shape.model_copy(update={"smoothing": smoothing or 2, "popularity": 0.35})
            yield shape, smooth(shaper.projected(shape)[0], shaper.transitions, shape.smoothing)

    def smoothings(shape: Shape) -> Iterable[tuple[Shape, Floats]]:
        vectors = shaper.projected(shape)[0]
        for done, steps in zip((0, *_SMOOTHING), _SMOOTHING, strict=False):
            vectors = smooth(vectors, shaper.transitions, steps - done)
            yield shape.model_copy(update={"smoothing": steps}), vectors

    shape, vectors = best(projections(), past_peak=True)
    if smoothing is None:
        shape, vectors = best(smoothings(shape), past_peak=False)
    lifts = ((shape.model_copy(update={"popularity": lift}), vectors) for lift in _POPULARITY)
    return best(lifts, past_peak=True)[0]


def fit_weights(ranker: Ranker, pairs: Pairs, count: int) -> Weights:
    """Maximises the softmax likelihood of each target among its source's candidates.

    The ranker's own weights are the prior, which prevails where the pairs say little.
    """
    items, prior = ranker.items, ranker.weights
    candidates = ranker.candidates(items.queries(pairs.sources), count)
    is_target = candidates == pairs.targets[:, None]
    if not (found := is_target.any(axis=1)).any():
        return prior
    queries, candidates = items.queries(pairs.sources[found]), candidates[found]
    prior = prior.model_copy(update={"halfway_events": max(float(np.median(queries.events)), 1)})
    signals = np.stack(ranker.signals(queries, candidates), axis=2)  # [Q, C, signals]
    rarity = prior.rarity(queries.events)
    blend = np.stack([rarity, 1 - rarity], axis=1)  # [Q, 2]
    of_targets, padding = signals[is_target[found]], np.where(candidates < 0, -1e4, 0).astype("f4")
    start = _PRIOR_SHARPNESS * np.array([[*prior.rare.values()], [*prior.common.values()]])
    # The inverse variance of each weight: cosine's varies most from one log to another.
    firmness = np.append(0.1, np.full(start.shape[1] - 1, 4.0))

    def cost(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(start.shape)
        own = (blend @ weights).astype(np.float32)  # [Q, signals]
        log_chances = special.log_softmax((signals @ own[..., None])[..., 0] + padding, axis=1)
        expected = (np.exp(log_chances)[:, None] @ signals)[:, 0]
        away, apart = weights - start, weights - weights[::-1]
        penalty = (firmness * (away**2 / 2 + apart**2 / 4)).sum()
        gradient = blend.T @ (expected - of_targets) + firmness * (away + apart)
        return penalty - log_chances[is_target[found]].sum(dtype=float), gradient.ravel()

    bounds = [(1 if place % start.shape[1] == 0 else None, None) for place in range(start.size)]
    fitted = optimize.minimize(cost, start.ravel(), jac=True, bounds=bounds).x.reshape(start.shape)
    scaled = np.round(fitted / fitted[:, 0].mean(), 3).tolist()
    rare, common = (dict(zip(prior.rare, row, strict=True)) for row in scaled)
    return Weights(rare=rare, common=common, halfway_events=prior.halfway_events)
