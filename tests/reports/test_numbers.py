"""The statistics, against values worked by hand and against SciPy."""

import math

import numpy as np
import pytest
import scipy.stats

from ptmc_agents.reports import stats
from ptmc_agents.reports.states import coverage
from ptmc_agents.reports.tables import Table


def test_the_interval_of_a_mean():
    # Of the resamples of (0, 0, 0, 0, 10), 33% have no 10, 5.8% three or more, and 0.7% four or more.
    assert stats.mean(np.array([0, 0, 0, 0, 10.0])) == pytest.approx((2, 0, 6))
    value, low, high = stats.mean(np.array([3.0]))
    assert value == 3 and math.isnan(low) and math.isnan(high)


def test_the_interquartile_mean_drops_a_quarter_at_each_end_and_resamples_within_tasks():
    assert stats.interquartile_mean([np.array([0, 1, 2, 100.0]), np.array([3, 4, 5, -50.0])]).value == 2.5
    assert stats.interquartile_mean([np.zeros(4), np.ones(4)]) == (0.5, 0.5, 0.5)


def test_the_chance_of_improvement_weighs_tasks_equally_and_counts_a_tie_half():
    tied = np.array([1.0, 2]), np.array([1.0, 3])  # a tie and a win in four pairs
    ahead = np.array([5.0, 6, 7]), np.array([1.0, 2, 3])
    assert stats.improvement([tied, ahead]) == pytest.approx(((1.5 / 4 + 1) / 2, 0.5, 1))


def test_a_profile_weighs_tasks_equally_and_counts_only_what_is_above():
    shares, low, high = stats.profile([np.array([0, 2.0]), np.array([1, 1, 1, 1.0])], np.array([-1, 0, 1, 2]))
    assert shares.tolist() == [1, 0.75, 0.25, 0]
    assert (low.tolist(), high.tolist()) == ([1, 0.5, 0, 0], [1, 1, 0.5, 0])


def test_they_agree_with_scipy():
    ours, theirs = np.random.default_rng(1).normal([[0.5], [0]], 1, (2, 23))
    cases = [
        (stats.mean(ours), [ours], np.mean),
        (stats.interquartile_mean([ours]), [ours], lambda x, axis: scipy.stats.trim_mean(x, 0.25, axis)),
        (
            stats.improvement([(ours, theirs)]),
            [ours, theirs],
            lambda x, y, axis: (
                scipy.stats.mannwhitneyu(x, y, axis=axis, method="asymptotic").statistic / 23**2
            ),
        ),
    ]
    for found, samples, statistic in cases:
        interval = scipy.stats.bootstrap(samples, statistic, method="percentile", random_state=0)
        assert found.value == pytest.approx(statistic(*samples, axis=0))
        assert found[1:] == pytest.approx(interval.confidence_interval, abs=0.03)


def test_the_default_threshold_lies_below_the_best_score():
    assert (stats.default_threshold(50, 3), stats.default_threshold(-10, -60)) == (40, -20)


def test_coverage():
    held_out = np.column_stack([10.0 * np.arange(10), np.full(10, 7)])
    final = held_out + [[1, 0]] * np.array([[1]] * 9 + [[4]])  # nine are 1 away, so that is the radius
    half = np.concatenate([np.add(held_out[:5], [0.5, 0]), np.add(held_out[5:], [2, 0])])
    late = np.concatenate([np.tile(held_out[0], (10, 1)), held_out])  # more states do not count for more
    assert coverage([half, late, final], held_out) == [0.5, 0.1, 0.9]


def test_a_name_stays_text_in_every_format():
    rows = [
        ["=A1 <b>", 1200, stats.Estimate(-1.5, -2, -1)],
        ["[x]_1|\n50% \\", math.inf, stats.Estimate(-0.001)],
    ]
    table = Table("t", ["name", "steps", "score"], rows)
    assert table.csv().splitlines() == [
        "name,steps,score,score low,score high",
        "'=A1 <b>,1200,-1.5,-2,-1",
        "[x]_1| 50% \\,inf,-0.001,,",
    ]
    assert table.markdown().splitlines()[-1] == r"| \[x\]\_1\| 50% \\ | never | 0.00 |"
    assert r"{[}x{]}\_1\textbar{} 50\% \textbackslash{} & never & 0.00 \\" in table.latex().splitlines()
    assert "<td>=A1 &lt;b&gt;</td>" in table.html()


@pytest.mark.parametrize(
    ("threshold", "steps"), [(0.0, 0), (0.2, 50), (0.8, 275), (0.9, 300), (1.0, math.inf)]
)
def test_a_crossing_lies_between_two_evaluations(threshold, steps):
    assert stats.first_crossing(
        [0.0, 0.4, 0.5, 0.9, 0.2], [0, 100, 200, 300, 400], threshold
    ) == pytest.approx(steps)
