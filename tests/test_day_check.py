"""Which days of a log are judged corrupt, on seeded shops of many shapes."""

import datetime as dt

import numpy as np
import pytest

from eges.models.day_check import Profile, scrambled_days, short_days

DAYS = [dt.date(2024, 1, 1) + dt.timedelta(n) for n in range(50)]  # from a Monday
RHYTHMS = {
    "flat": [1] * 7,
    "quiet weekends": [1, 1, 1, 1, 1, 0.5, 0.3],
    "wave": [1.2, 1.1, 1, 0.9, 0.8, 0.9, 1.1],
}


def short(factors, seed, rhythm="flat", noise=0.02):
    """The numbers of the short days, in a shop whose volume is scaled on some."""
    random = np.random.default_rng(seed)
    means = [5000 * RHYTHMS[rhythm][n % 7] * factors.get(n, 1) for n in range(len(DAYS))]
    events = dict(zip(DAYS, random.poisson(means * random.lognormal(0, noise, 50)), strict=True))
    return sorted(map(DAYS.index, short_days(events, DAYS)))


@pytest.mark.parametrize("rhythm", RHYTHMS)
@pytest.mark.parametrize("seed", range(5))
def test_half_a_day_is_short_but_weekends_holidays_and_peaks_are_not(rhythm, seed):
    assert short({}, seed, rhythm) == []
    assert short({23: 0.7}, seed, rhythm) == []
    for start in (2, 12, 26):
        assert short(dict.fromkeys(range(start, start + 3), 5), seed, rhythm) == []
    assert short({24: 0.5}, seed, rhythm) == [24]
    assert short({24: 0, 31: 0.5}, seed, rhythm) == [24, 31]


@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_a_lasting_fall_passes_from_its_third_day(rhythm):
    assert short(dict.fromkeys(range(23, 50), 0.4), 0, rhythm) == [23, 24]


def test_a_closed_day_does_not_make_a_fall_last():
    events = {day: 5000 + n for n, day in enumerate(DAYS) if day.weekday() != 6}
    assert list(short_days(events | dict.fromkeys(DAYS[28:30], 150), DAYS)) == DAYS[28:30]


def test_the_tolerance_follows_the_shops_own_variation():
    assert short({30: 0.5}, 0, noise=0.3) == []
    assert short({30: 0.02}, 0, noise=0.3) == [30]


def test_a_verdict_needs_only_the_days_before_it():
    random = np.random.default_rng(0)
    events = dict(zip(DAYS, random.choice([5000, 5100, 4900, 2000], 50), strict=True))
    found = short_days(events, DAYS)
    assert found
    for day in DAYS:
        near = {d: n for d, n in events.items() if 0 <= (day - d).days <= 30}
        assert short_days(near, [day]).get(day) == found.get(day)


def scrambled(changes, seed, skew, sizes=()):
    """Visitors step within one of 100 shelves of 30 items. `changes` alters some days' steps."""
    random = np.random.default_rng(seed)
    ids = random.integers(2**62, size=3000)
    shelves, places = (1 / np.arange(1, n + 1) ** skew for n in (100, 30))
    profiles = {}
    for number, day in enumerate(DAYS[:25]):
        size = dict(sizes).get(number, 3000)
        shelf = random.choice(100, size, p=shelves / shelves.sum())
        steps = ids[30 * shelf + random.choice(30, (2, size), p=places / places.sum())]
        profiles[day] = Profile.of(*changes.get(number, lambda same: same)(steps))
    return sorted(map(DAYS.index, scrambled_days(profiles, DAYS)))


def shuffle_rows(steps):
    return np.random.default_rng(0).permuted(steps, axis=1)


def rename(steps):
    return steps + 1


@pytest.mark.parametrize("skew", [0, 1])
@pytest.mark.parametrize("seed", range(3))
def test_shuffled_or_replaced_ids_are_found_whatever_the_days_sizes(seed, skew):
    assert scrambled({}, seed, skew, sizes={3: 15_000, 12: 15_000, 20: 100}) == []
    assert scrambled({10: shuffle_rows, 11: shuffle_rows, 20: rename}, seed, skew) == [10, 11, 20]
    assert scrambled(dict.fromkeys(range(15, 25), rename), seed, skew) == [15]  # a lasting change
