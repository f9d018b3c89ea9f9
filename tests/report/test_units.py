import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from cellbench.cli.show import show
from cellbench.storage.store import Store
from support.jobs import publish
from support.records import make_record


def test_people_read_nanoseconds_and_tables_keep_milliseconds(capsys):
    record = make_record(family="custom", batch=1, readings={"wall_time": 43e-6})
    provenance = {**record.provenance, "suite": "custom"}
    spec = replace(record.spec, hardware={**record.spec.hardware, "cpu": "Some\x07CPU"})
    store = Store(Path("results"))
    for cell in (record.cell, replace(record.cell, seed=2)):
        store.add(replace(record, cell=cell, provenance=provenance, spec=spec))
    publish(store)
    show(store.path(record.cell))
    printed, page = capsys.readouterr().out, Path("results/report.html").read_text()
    for text in (printed, re.sub(r"<[^>]*>", " ", page)):
        assert "wall ns" in text and "43–43" in text and "43 ns" in text and "e-05" not in text
    plot = ElementTree.parse("results/custom/plots/wall_time_all.svg").getroot()
    assert {"ns (less is better)", "43"} <= set(map(str.strip, plot.itertext()))
    assert pd.read_csv("results/custom/summary.csv")["wall_time_median"][0] == 43e-6
