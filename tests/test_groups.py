import numpy as np
import pytest

from soilresponse.reasons import State
from soilresponse.records import Site
from soilresponse.resilience.groups import group_table, judge_group
from soilresponse.resilience.verdict import Assessment, Verdict


def verdict(state, drift=np.nan, amplitude=np.nan):
    return Verdict(state=State(state), drift=drift, amplitude=amplitude, threshold=1.52)


@pytest.mark.parametrize(
    ("members", "state"),
    [
        ([("stable", 0.2, 0.5), ("stable", -0.3, 0.9), ("resilient", 0.4, 2.0)], "stable"),
        ([("stable", 0.2, 1.0), ("resilient", 0.1, 3.0), ("resilient", 0.4, 2.0)], "resilient"),
        ([("changed", 3.0, 3.0), ("changed", -3.0, 3.0), ("stable", 0.0, 0.0)], "changed"),
        ([("changed", 6.0, 6.0), ("stable", 0.1, 0.2), ("stable", 0.0, 0.0)], "mixed"),
        ([("stable", 1.9, 2.5), ("stable", -1.8, 2.2)], "stable"),
        ([("stable", 0.1, 0.2), ("inconclusive",)], "inconclusive"),
        ([("inconclusive",)], "inconclusive"),
    ],
)
def test_group_verdicts(members, state):
    assert judge_group([verdict(*member) for member in members])["state"] == state


def test_means_are_of_absolute_values_and_leave_a_replaced_sensor_out():
    row = judge_group([verdict("changed", 3, 4), verdict("changed", -2, 2), verdict("inconclusive", 9, 9)])
    assert (row["drift"], row["amplitude"], row["sites"], row["inconclusive"]) == (2.5, 3, 3, 1)


def test_the_table_has_each_label_and_their_combination():
    labels = [{"soil": "loam", "place": "A"}, {"soil": "sand", "place": "A"}, {"soil": "loam"}, {}]
    sites = [Assessment(Site.of("s", [], groups=groups), verdict("stable", 0, 0)) for groups in labels]
    assert group_table(sites)[["grouping", "group", "sites"]].to_numpy().tolist() == [
        ["soil / place", "loam / A", 1],
        ["soil / place", "sand / A", 1],
        ["soil", "loam", 2],
        ["soil", "sand", 1],
        ["place", "A", 2],
    ]
    assert group_table(sites[3:]).empty
