"""Reports of made-up results, read back by other people's parsers."""

import csv
import io
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from any2track_algos.report import page, tables
from any2track_algos.report.layout import Entry, measured_lines
from any2track_algos.report.summary import summarise
from any2track_envs.evaluation.metrics import ERRORS
from tests.matrix.helpers import lean, planned

HOSTILE = r"=<script>alert(1)</script> $\input{x}$ a_b|*c* & 5% #1 [l](u)"
TRIALS = 60


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.attributes = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


def made_up(root, name=HOSTILE, skip=()):
    """Trials differ widely. `name` errs 1 mm more than ppo in each, and fails the last third; dwl is ppo's equal."""
    quoted = json.dumps(name, ensure_ascii=False)
    top = f"seeds = [0, 1, 2]\ntrials = {TRIALS}\nconditions = {{Tracking = {{}}, {quoted} = {{payload = 1}}}}\n"
    top += f"sweeps = {{{quoted} = {{setting = 'push_speed', values = [1, 2]}}}}"
    plan = planned(lean("ppo") + lean("dwl", "lean = 0.1") + lean(quoted, "lean = 0.2"), top)
    for cell in plan.cells:
        (root / cell.path).mkdir(parents=True, exist_ok=True)
        if cell.method:
            cell.write_result(root, {"steps": 8, "resumed": 0, "curves": {"mpjpe": [[2, 30], [8, 20]]}})
        elif cell.title not in skip:
            worse = cell.parent.arguments.get("lean") == 0.2
            rng = np.random.default_rng([cell.parent.arguments["seed"], worse])
            trials = [
                {"success": not (worse and i >= 40), "category": name if i >= 40 else "walk"}
                | {"error_sums": dict.fromkeys(ERRORS, 10 + i + worse + rng.normal(0, 0.1))}
                | {"error_counts": dict.fromkeys(ERRORS, 1000)}
                for i in range(TRIALS)
            ]
            cell.write_result(root, {"oracle": False, "trials": trials})
    return summarise(name, plan, root, {})


def test_pairing_finds_a_difference_that_the_intervals_hide(here):
    summary = made_up(here)
    ppo, worse = (summary["methods"][name] for name in ("ppo", HOSTILE))
    assert ppo["scores"]["Tracking"]["mpjpe"]["mean"] == pytest.approx(39.5, abs=0.05)
    assert worse["scores"]["Tracking"]["mpjpe"]["interval"][0] < ppo["scores"]["Tracking"]["mpjpe"]["mean"]
    pairs = {
        tuple(c["methods"]): c for c in summary["comparisons"] if (c["condition"], c["metric"]) == ("Tracking", "mpjpe")
    }
    assert pairs["ppo", HOSTILE]["difference"] == pytest.approx(-1, abs=0.05)
    assert [pair["significant"] for pair in pairs.values()] == [False, True, True]
    categories = worse["sr_by_category"]["Tracking"]
    assert {name: (score["trials"], score["mean"]) for name, score in categories.items()} == {
        "walk": (40, 100),
        HOSTILE: (20, 0),
    }
    difference = page._both_ways(summary)["Tracking", "mpjpe", HOSTILE, "ppo"]
    assert difference["verdict"] == "worse" and 0 < difference["interval"][0] < difference["value"]


def test_a_margin_covers_a_lopsided_interval():
    assert Entry("sr", 0, [0, 43.4]).margin == "43.4"


def test_an_oracle_is_never_the_best(here):
    summary = made_up(here, "worse")
    summary["methods"]["ppo"]["oracle"] = True
    assert [line.entries[0].best for line in measured_lines(summary)] == [False, True, False]


def test_each_condition_has_its_own_categories(here):
    summary = made_up(here, "unseen")
    for method in summary["methods"].values():
        method["sr_by_category"]["unseen"] = {"crawl": method["sr_by_category"]["unseen"]["walk"]}
    texts = Parsed(page.html(summary)).texts
    assert texts.count("crawl") == texts.count("walk") == 1


def test_a_score_that_lacks_a_seed_is_left_out(here):
    summary = made_up(here, skip=["score dwl, seed 1, Tracking"])
    assert list(summary["methods"]["dwl"]["scores"]) == [HOSTILE]
    assert "| dwl | - | - | - | " in tables.markdown(summary)
    assert "dwl" in Parsed(page.html(summary)).texts


def test_the_papers_figures_are_labelled_and_stand_only_in_its_own_conditions(here):
    rows = list(csv.DictReader(io.StringIO(tables.comma_separated(made_up(here, "heavy")))))
    ours, theirs = (row for row in rows if row["method"] == "ppo")
    assert (ours["source"], float(ours["Tracking sr"]), float(ours["Tracking sr high"])) == ("measured", 100, 100)
    assert (theirs["source"], theirs["Tracking sr"], theirs["heavy sr"]) == ("paper", "87.4", "")


def test_names_stay_text_in_the_page_which_needs_no_other_file(here):
    parsed = Parsed(page.html(made_up(here)))
    assert not parsed.tags & {"script", "img", "a"}
    assert parsed.texts.count(HOSTILE) > 20  # in tables, headings and plots
    links = [value for key, value in parsed.attributes if key.endswith(("href", "src"))]
    assert all(link.startswith(("#", "data:")) for link in links)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(name=st.text(r"ab\`*_{}[]()<>#|~&$!@:%^=+-\"',;é", min_size=1, max_size=12))
def test_any_name_stays_text_in_the_tables(name, plain_summary):
    summary = plain_summary | {"methods": {name: plain_summary["methods"]["ppo"]}, "paper": None}
    parsed = Parsed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(tables.markdown(summary)))
    assert name in parsed.texts
    assert parsed.tags == {"table", "thead", "tbody", "tr", "th", "td", "p"}
    cell = list(csv.reader(io.StringIO(tables.comma_separated(summary))))[1][0]
    assert cell in (name, f"'{name}") and cell[0] not in "=+-@"
    label = tables.latex(summary).split("\\midrule\n")[1].split(" & 100.0")[0]
    assert not re.search(r"[\\&%$#_{}~^\[]", re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[\[\]*]\}", "", label))


@pytest.fixture
def plain_summary(here):
    return made_up(here, "heavy")
