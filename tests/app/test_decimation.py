"""After a Tuner, sample indices count at a lower rate. Times, joins and figures must not notice."""

import csv

import numpy as np
import pytest
from parts import Order, Ramp

from mainlobe.nodes import Levels, Tuner
from mainlobe.pipeline import Pipeline
from mainlobe.recordings import Recording

JOB = """
source = {from = "noise.npy", rate = 1000}
changes = [{node = "opit", setting = "beta", value = 0.5, time = 1.0}]
nodes.tuner = {type = "Tuner", band = [100, 180]}
nodes.opit = {type = "Opit", rank = 2, window = 2}
"""


@pytest.fixture
def ran(cli, tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(size=(2000, 5)))
    (tmp_path / "job.toml").write_text(JOB)
    return cli("run job.toml --json --record run.h5").records


def test_stored_results_are_chosen_by_their_time(cli, ran, tmp_path):
    part = cli("replay run.h5 --stored --json --start 1 --seconds 0.5").records
    assert [record["time"] for record in part] == pytest.approx([1.1, 1.2, 1.3, 1.4, 1.5])
    assert part == ran[10:15]
    cli("export run.h5 part.csv --seconds 0.3")
    with (tmp_path / "part.csv").open() as file:
        assert [float(row["time"]) for row in csv.DictReader(file)] == pytest.approx([0.1, 0.2, 0.3])


def test_a_change_is_recorded_at_the_sample_of_the_source(cli, ran):
    assert [change.sample for change in Recording("run.h5").changes] == [1000]
    assert cli("replay run.h5 --json").records == ran


@pytest.mark.parametrize("placement", ["inline", "threads"])
def test_a_join_with_the_source_goes_by_time_and_figures_count_its_samples(placement):
    pipeline = Pipeline(Ramp(5003, 50), Tuner(band=(100, 180)), Levels(interval=0.5))
    pipeline.add(Order(), inputs=["source", "tuner", "levels"])
    steps, seen = [1, 10, 10], []
    with pipeline.start("order", placement=placement) as run:
        for message in run:
            seen.append(message.stop * steps[message["port"][0]])
    assert seen == sorted(seen)
    assert len(seen) > 200
    for figures in run.figures().values():
        assert figures.reached == 5003
        assert figures.latency is not None
