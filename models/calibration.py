"""Chooses the vectors' shape and the ranking's weights on validation pairs."""

import numpy as np
from scipy import optimize, special

from eges.core.arrays import Floats, Ints
from eges.core.ranking import Ranker, Weights
from eges.models.metrics import Pairs, cosine_gains, mean_and_margin
from eges.models.shaping import Shape, Shaper, smooth

_PROJECTIONS = (
    Shape(),
    Shape(centred=1),
    Shape(centred=1, with_context=1),
    Shape(centred=1, whitened=1),
    Shape(centred=1, whitened=1, with_context=1),
)
_SMOOTHING = (1, 2, 3, 4, 6, 8)
_POPULARITY = (0.1, 0.2, 0.35, 0.5, 0.7)
_MAX_RIVALS = 50_000
_PRIOR_SHARPNESS = 7  # the usual weight of cosine in the softmax, before scaling it to 1


def choose_shape(shaper: Shaper, pairs: Pairs, smoothing: int | None) -> Shape:
    """One choice at a time: the projection, the smoothing unless it is given, the popularity."""
    size = len(shaper.events)
    rivals = np.unique(np.linspace(0, size - 1, _MAX_RIVALS).astype(int))

    def gains(shape: Shape, smoothed: Floats) -> Floats:
        return cosine_gains(shaper.lifted(smoothed, shape), pairs, rivals, size)

    def smoothed(shape: Shape) -> Floats:
        return smooth(shaper.projected(shape)[0], shaper.transitions, shape.smoothing)

    start = {"smoothing": smoothing or 2, "popularity": 0.35}
    trials = [shape.model_copy(update=start) for shape in _PROJECTIONS]
    shape = blend({trial: gains(trial, smoothed(trial)) for trial in trials}, pairs.sessions)

    shape = shape.model_copy(update={"smoothing": smoothing or _SMOOTHING[0]})
    vectors = smoothed(shape)
    if smoothing is None:
        record = gains(shape, vectors).mean()
        for steps in _SMOOTHING[1:]:
            further = smooth(vectors, shaper.transitions, steps - shape.smoothing)
            if (gain := gains(shape, further).mean()) <= record:
                break
            shape, vectors, record = shape.model_copy(update={"smoothing": steps}), further, gain

    trials = [shape.model_copy(update={"popularity": lift}) for lift in _POPULARITY]
    return blend({trial: gains(trial, vectors) for trial in trials}, pairs.sessions)


def blend(gains: dict[Shape, Floats], sessions: Ints) -> Shape:
    """The mean of the shapes, each counting as far as chance explains its lag behind the best.

    Were the best alone taken, near ties would flip from day to day, and every vector with them.
    """
    best = max(gains.values(), key=np.mean)
    lags = [mean_and_margin(best - own, sessions) for own in gains.values()]
    weights = [np.exp(-((lag / max(margin, 1e-12)) ** 2) / 2) for lag, margin in lags]
    settings = [[*shape.model_dump().values()] for shape in gains]
    means = np.average(settings, axis=0, weights=weights).round(3)
    return Shape(**dict(zip(Shape.model_fields, means.tolist(), strict=True)))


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
    mix = np.stack([rarity, 1 - rarity], axis=1)  # [Q, 2]
    of_targets, padding = signals[is_target[found]], np.where(candidates < 0, -1e4, 0).astype("f4")
    start = _PRIOR_SHARPNESS * np.array([[*prior.rare.values()], [*prior.common.values()]])
    # The inverse variance of each weight: cosine's varies most from one log to another.
    firmness = np.append(0.1, np.full(start.shape[1] - 1, 4.0))

    def cost(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(start.shape)
        own = (mix @ weights).astype(np.float32)  # [Q, signals]
        log_chances = special.log_softmax((signals @ own[..., None])[..., 0] + padding, axis=1)
        expected = (np.exp(log_chances)[:, None] @ signals)[:, 0]
        away, apart = weights - start, weights - weights[::-1]
        penalty = (firmness * (away**2 / 2 + apart**2 / 4)).sum()
        gradient = mix.T @ (expected - of_targets) + firmness * (away + apart)
        return penalty - log_chances[is_target[found]].sum(dtype=float), gradient.ravel()

    bounds = [(1 if place % start.shape[1] == 0 else None, None) for place in range(start.size)]
    fitted = optimize.minimize(cost, start.ravel(), jac=True, bounds=bounds).x.reshape(start.shape)
    scaled = np.round(fitted / fitted[:, 0].mean(), 3).tolist()
    rare, common = (dict(zip(prior.rare, row, strict=True)) for row in scaled)
    return Weights(rare=rare, common=common, halfway_events=prior.halfway_events)
