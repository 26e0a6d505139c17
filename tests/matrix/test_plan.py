import tomllib
from pathlib import Path

import pytest

from any2track_algos.cli.main import main
from any2track_algos.matrix.plan import MatrixPlan
from any2track_algos.matrix.spec import BENCHMARKS, read_matrix, shipped_matrices
from any2track_algos.plugins import method_names
from any2track_algos.report.paper import paper_beside
from any2track_envs import Motion, load_motions, save_motion
from tests.matrix.helpers import BENCH, lean, planned, write_matrix

pytestmark = pytest.mark.usefixtures("here")


def paths(plan):
    return [cell.path for cell in plan.cells]


def test_rows_share_a_base_and_a_training_within_equal_budgets():
    methods = (
        "rma = {}\nfirst = {method = 'rma', oracle = true}\nany2track = {}\nppo = {base = false}\nrecurrent-ppo = {}"
    )
    top = "seeds = [3, 4]\nbudget = {steps = 1000}\nbase = {share = 0.3}\ntraining = {env = 'All', payload = 2}"
    plan = planned(methods, top)
    assert sum(bool(cell.method) for cell in plan.cells) == 2 * (1 + 4)
    for row in plan.rows.values():
        for cell in row.trainings:
            assert cell.arguments["steps"] + (cell.parent.arguments["steps"] if cell.parent else 0) == 1000
    bases = [cell.parent for cell in plan.rows["any2track"].trainings]
    assert bases == [cell.parent for cell in plan.rows["rma"].trainings]
    assert plan.cells[:2] == bases
    assert [base.arguments for base in bases] == [{"device": "cpu", "steps": 300, "seed": seed} for seed in (3, 4)]
    assert not (plan.rows["ppo"].trainings[0].parent or plan.rows["recurrent-ppo"].trainings[0].parent)


@pytest.mark.parametrize(
    ("methods", "top", "kept"),
    [
        (lean("renamed"), "conditions = {calm = {env = 'tracking'}}", 2),
        (lean("a") + lean("b", "lean = 0.1"), "seeds = [1, 0]", 2),
        (lean("a"), "trials = 4", 1),
        (lean("a"), "trial_seed = 1", 1),
        (lean("a"), "conditions = {Tracking = {payload = 1}}", 1),
        (lean("a", "lean = 0.1"), "", 0),
        (lean("a"), "training = {substeps = 5}", 0),
        (lean("a"), "seeds = [1]", 0),
        (lean("a"), "budget = {steps = 9}", 0),
    ],
)
def test_a_change_keeps_only_the_cells_that_it_cannot_affect(methods, top, kept):
    assert len({*paths(planned(lean("a")))} & {*paths(planned(methods, top))}) == kept


def test_another_base_or_more_cores_per_minute_is_another_result():
    timed = "budget = {minutes = 1}\n"
    variants = "base = {}", "base = {discount = 0.9}", "base = {}\ncores = 2"
    assert len({path for top in variants for path in paths(planned("dwl = {}", timed + top))}) == 3 * 3


def test_other_data_under_the_same_name_is_another_result(clips):
    moved = clips["walk"].qpos.copy()
    moved[40, 20] += 1e-4
    same, other = (Motion(qpos, name="walk") for qpos in (clips["walk"].qpos, moved))
    first, second, third = (paths(planned(lean("a"), motions=clip)) for clip in (clips["walk"], same, other))
    assert first == second
    assert not {*first} & {*third}


def test_editing_a_plugin_or_what_it_imports_outdates_its_cells_alone(here):
    plugin, seen = here / "leaning.py", []
    (here / "its_helper.py").write_text("GAIN = 1\n")
    for path, addition in (
        (plugin, ""),
        (plugin, "def f(): import its_helper\n"),
        (here / "its_helper.py", "GAIN = 2\n"),
    ):
        path.write_text(path.read_text() + addition)
        seen.append(planned(lean("a") + "ppo = {}").rows)
    assert len({rows["a"].trainings[0].path for rows in seen}) == 3
    assert len({rows["ppo"].trainings[0].path for rows in seen}) == 1


@pytest.mark.parametrize(
    ("methods", "top", "said"),
    [
        ("pppo = {}", "", "methods.pppo: unknown method 'pppo'; did you mean 'ppo'?"),
        ("ppo = {epoch = 2}", "", "methods.ppo: unknown setting 'epoch'; did you mean 'epochs'?"),
        ("ppo = {steps = 5}", "", "goes in the matrix's budget"),
        ("ppo = {}", "seeds = 2", "seeds: expected a list, got 2"),
        ("ppo = {init = 'runs/a'}", "", "use a [base] table"),
        ("ppo = {base = true}", "", "needs a [base] table"),
        ("dwl = {policy_widths = [8]}", "base = {}", "methods.dwl: policy_widths must be the base's"),
        ("dwl = {oracle = true}", "", "methods.dwl: dwl has no oracle"),
        ("ppo = {}", "base = {share = 1}", "base: share: input should be less than 1"),
        ("ppo = {}", "seeds = [1, 1]", "a seed is repeated"),
        ("ppo = {}", "seed = 1", "did you mean 'seeds'?"),
        ("ppo = {}", "conditions = ['Ice']", "conditions.Ice: unknown environment 'Ice'"),
        ("ppo = {}", "conditions = {easy = {max_link_error = 1}}", "unknown setting 'max_link_error'"),
        ("ppo = {}", "sweeps = {s = {setting = 'push_speed', values = [-1]}}", "sweeps.s: push_speed"),
        ("ppo = {}", "sweeps = {s = {values = [1]}}", "setting is missing"),
        ("ppo = {}", "motions = []", "names no motions"),
        ("ppo = {}", "format = 2", "format: input should be 1"),
        ('"two\\nlines" = {method = "ppo"}', "", "a name is one line"),
        ("ppo = ", "", "m.toml: Invalid value"),
        ("", "", "methods: "),
    ],
)
def test_a_bad_matrix_is_refused_before_anything_is_made(methods, top, said, capsys):
    write_matrix(methods, top)
    assert main(BENCH) == 2
    assert said in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_condition_that_is_named_after_an_environment_keeps_it():
    plan = planned("ppo = {}", "conditions = {terrain = {payload = 2}, heavy = {payload = 2}}")
    assert [condition["env"] for condition in plan.matrix.conditions.values()] == ["Terrain", "Tracking"]


def test_a_matrix_imports_nothing(here, capsys):
    (here / "stranger.py").write_text("open('ran', 'w')")
    write_matrix("a = {method = 'stranger:Method'}")
    assert main(BENCH) == 2
    assert "--import stranger" in capsys.readouterr().err
    assert not (here / "ran").exists()


def test_a_folder_of_other_things_is_refused(here, capsys):
    write_matrix(lean("a"))
    assert main([*BENCH, "--out", "."]) == 2
    assert "something other than a matrix's results" in capsys.readouterr().err


def test_a_matrix_from_windows_finds_motions_beside_itself(here, clips):
    (here / "study").mkdir()
    save_motion(here / "study/hop.npz", clips["jump"])
    text = "motions = 'hop.npz'\r\nmethods = ['ppo']\r\n[budget]\r\nsteps = 5\r\n"
    (here / "study/m.toml").write_bytes(text.encode("utf-8-sig"))
    assert [clip.name for clip in load_motions(read_matrix(here / "study/m.toml").motions)] == ["hop"]


def test_a_dry_run_states_the_cost_and_writes_nothing(capsys):
    write_matrix("ppo = {}\ndwl = {}", "budget = {minutes = 60}\ncores = 2\nseeds = [0, 1, 2]\nbase = {share = 0.5}")
    assert main([*BENCH, "--dry-run"]) == 0
    printed = capsys.readouterr().out
    assert "15 of 15 cells are left" in printed
    assert "about 9.01 core-hours" in printed  # 3 seeds of 3 half-hours on 2 cores
    assert not Path("out").exists()


def test_held_out_clips_are_scored_and_never_trained_on(clips):
    Path("clips/test").mkdir(parents=True)
    for path in ("a", "b_Subject5", "test/c", "d"):
        save_motion(f"clips/{path}.npz", clips["jump"])
    plan = planned(lean("a"), "held_out = ['*_subject5', '*/clips/test/*']", "clips")

    def names(cells):
        return [plan.motions[clip].name for clip in cells[0].clips]

    row = plan.rows["a"]
    assert names(row.trainings) == names(row.scorings["Tracking"]) == ["a", "d"]
    assert names(row.scorings["Tracking, held out"]) == ["b_Subject5", "c"]
    with pytest.raises(ValueError, match="'subject5' fits no clip"):
        planned(lean("a"), "held_out = 'subject5'", "clips")


def test_an_edit_to_the_clusters_is_a_changed_setting(clips):
    found = []
    for split in (1, 2):
        Path("c.toml").write_text(f"[clusters]\na = {[*clips][:split]}\nb = {[*clips][split:]}")
        found.append(paths(planned("anytracker = {clusters = 'c.toml'}")))
    assert not {*found[0]} & {*found[1]}


def test_the_shipped_matrices_hold_what_they_promise(clips):
    names = [*read_matrix(shipped_matrices()["table6"]).clips, "a_subject5", "b_subject5"]
    motions = [*load_motions(), *(Motion(clips["jump"].qpos, name=name) for name in names)]
    motions[-2].source, motions[-1].source = "Transitions_mocap/a.npz", "SSM_synced/a.npz"
    Path("clusters.toml").write_text(f"[clusters]\na = {[motion.name for motion in motions]}")
    plans = {name: MatrixPlan(read_matrix(path), motions) for name, path in shipped_matrices().items()}
    built_in = {name for name in method_names() if name != "tqc"}
    assert {cell.method for name in ("smoke", "table4-smoke") for cell in plans[name].cells} == {*built_in, None}
    assert plans["table6"].trained.size == 5
    assert paper_beside(plans["table6"])["scores"]["ppo"]["Simulated 5 kg"] == {"mpjpe": 37.52, "mpjve": 16.91}
    for table, seeds, core_minutes in (("table4", 2, 40), ("table5", 3, 25)):
        _, *rows = tomllib.loads((BENCHMARKS / f"paper_{table}.toml").read_text())
        assert list(plans[table].rows) == list(plans[f"{table}-cpu"].rows) == rows
        cpu = plans[f"{table}-cpu"].matrix
        assert len(cpu.seeds) == seeds
        assert cpu.cores * cpu.budget.minutes <= core_minutes
