"""Verdicts for groups of sites, such as replicates of one soil at one place: the paper's Table 1."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from soilresponse.reasons import State
from soilresponse.resilience.verdict import STATES, Assessment, Verdict

COLUMNS = ("grouping", "group", "state", "sites", *STATES, "drift", "amplitude", "threshold")


def labels(assessments: Sequence[Assessment]) -> list[str]:
    """The names of the sites' grouping labels, the one with the most values first."""
    pairs = {pair for assessment in assessments for pair in assessment.site.groups.items()}
    return [name for name, _ in Counter(sorted(name for name, _ in pairs)).most_common()]


def group_table(assessments: Sequence[Assessment]) -> pd.DataFrame:
    """A row for each combination of all labels, then for each value of each label; empty without labels."""
    names = labels(assessments)
    groupings = ([names] if len(names) > 1 else []) + [[name] for name in names]
    rows = []
    for grouping in groupings:
        members = defaultdict(list)
        for assessment in assessments:
            if all(name in assessment.site.groups for name in grouping):
                members[" / ".join(assessment.site.groups[n] for n in grouping)].append(assessment.verdict)
        for group in sorted(members):
            rows.append({"grouping": " / ".join(grouping), "group": group} | judge_group(members[group]))
    return pd.DataFrame(rows, columns=list(COLUMNS))


def judge_group(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    """Counts, mean absolute drift and amplitude, and the state of the group as a whole.

    As in the paper's Section 4.1, a group is stable if both means stay within the threshold. The paper names
    no other state for a group: ours is the one that most of its sites share, else "mixed". Inconclusive sites
    stay out of the means, where a replaced sensor would pass for drift.
    """
    counts = {state: sum(verdict.state == state for verdict in verdicts) for state in STATES}
    judged = [(v.drift, v.amplitude, v.threshold) for v in verdicts if v.state is not State.INCONCLUSIVE]
    sizes = np.ma.masked_invalid(np.abs(judged or [(np.nan, np.nan, np.nan)]))
    drift, amplitude, threshold = sizes.mean(axis=0).filled(np.nan)
    if 2 * len(judged) <= len(verdicts):
        state = "inconclusive"
    elif np.fmax(drift, amplitude) <= threshold or counts["stable"] == len(judged):
        state = "stable"  # the second case: noise, which absolute values cannot average out
    else:
        state = next((s for s in ("changed", "resilient") if 2 * counts[s] > len(judged)), "mixed")
    means = {"drift": drift, "amplitude": amplitude, "threshold": threshold}
    return {"state": state, "sites": len(verdicts)} | counts | means


def departures_by_year(assessments: Sequence[Assessment]) -> tuple[pd.DataFrame, float]:
    """The paper's Figure 10: each judged site's departures by year, and the year of their common event.

    Where the sites' events differ, that year is 0 and the rows count the years since each site's own.
    """
    events, columns = set(), {}
    for one in (
        one for one in assessments if one.verdict.state is not State.INCONCLUSIVE and one.periods.start.size
    ):
        years = 1970 + one.periods.start.astype("datetime64[M]").astype(int) / 12
        event = years[max(int(np.searchsorted(one.periods.start, one.verdict.event_start, "right")) - 1, 0)]
        columns[one.site.name] = pd.Series(one.departures, (years - event).round(3)).dropna()
        events.add(event)
    table, origin = pd.DataFrame(columns).sort_index(), events.pop() if len(events) == 1 else 0
    return table.set_axis(table.index.to_numpy(float) + origin), origin
