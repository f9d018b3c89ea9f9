"""OpenXLA's current registry. Protobuf's own parser is the reference for its spellings."""

from dataclasses import replace
from pathlib import Path

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from hypothesis import given
from hypothesis import strategies as st

from cellbench.core.errors import BadInput
from cellbench.storage.store import Store
from cellbench.suites.hlo.baselines import read_baselines
from cellbench.suites.hlo.benchmark import select
from cellbench.suites.hlo.judging import judge_benchmark
from cellbench.suites.hlo.limits import Baseline
from cellbench.suites.hlo.registry import read_registry
from support.records import make_record

REGISTRY = """# proto-message: BenchmarkSuite
benchmarks {
  name: "layer"
  description: "A layer."
  owner: "team@"
  tags: "small"
  workload {
    action: "./user_repo/xla/tools/benchmarks/hlo_workload_executor"
    action_inputs { key: "hlo_path" value: "user_repo/hlo/é.hlo" }
    action_inputs { key: "runtime_flags" value: "--num_repeats=5 --xla_a --xla_b=on" }
  }
  metrics { name: "CPU_TIME" unit: "ms" stats { stat: MEAN } }
  environment_configs {
    id: "cpu_x86"
    runner_label: "n2"
    container_image: "image"
    workload_action_inputs { key: "hardware_category" value: "CPU_X86" }
    tags: "postsubmit"
    tags: "scheduled"
    metrics {
      name: "WALL_TIME"
      unit: "ms"
      stats {
        stat: MEDIAN
        comparison {
          baseline { value: 15.0 }  # from last spring
          threshold { value: 0.30 }
          improvement_direction: LESS
        }
      }
    }
  }
  environment_configs {
    id: "gpu_l4"
    runner_label: "g2"
    container_image: "image"
    workload_action_inputs { key: "hardware_category" value: "GPU_L4" }
    workload_action_inputs { key: "runtime_flags" value: "--run_single_shard_id=0" }
    tags: "presubmit"
    metrics { pattern: "TIME$" unit: "ms" stats { stat: P90 } }
  }
}
"""
# Each message's fields. A star repeats, and a name alone is a string.
MESSAGES = {
    "Suite": "benchmarks*Benchmark",
    "Benchmark": "name description owner workload:Workload environment_configs*Environment "
    "metrics*Metric tags* metadata*Map ab_strategy:Strategy",
    "Workload": "action action_inputs*Map",
    "Environment": "id runner_label container_image workload_action_inputs*Map tags* "
    "metrics*Metric",
    "Metric": "name pattern unit stats*Stat",
    "Stat": "stat:Statistic comparison:Comparison",
    "Comparison": "baseline:Double threshold:Double improvement_direction:Direction",
    "Double": "value:double",
}
ENUMS = {
    "Strategy": "PARALLEL COLOCATED",
    "Statistic": "STAT_UNSPECIFIED MEAN MEDIAN P90 P95 P99 STDDEV LAST_VALUE",
    "Direction": "IMPROVEMENT_DIRECTION_UNSPECIFIED LESS GREATER",
}


def suite_class():
    file = descriptor_pb2.FileDescriptorProto(name="suite.proto", syntax="proto3")
    for name, values in ENUMS.items():
        listed = [{"name": value, "number": at} for at, value in enumerate(values.split())]
        file.enum_type.add(name=name, value=listed)
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, text in enumerate(fields.split(), 1):
            own, _, kind = text.replace("*", ":").partition(":")
            label = "LABEL_REPEATED" if "*" in text else "LABEL_OPTIONAL"
            if kind == "Map":
                kind = f"{own.title().replace('_', '')}Entry"
                pair = [
                    {"name": n, "number": at, "type": "TYPE_STRING"}
                    for at, n in enumerate(("key", "value"), 1)
                ]
                message.nested_type.add(name=kind, field=pair, options={"map_entry": True})
            typed = (
                {"type_name": kind}
                if kind.istitle() or "Entry" in kind
                else {"type": f"TYPE_{kind.upper() or 'STRING'}"}
            )
            message.field.add(name=own, number=number, label=label, **typed)
    (pool := descriptor_pool.DescriptorPool()).Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Suite"))


SUITE = suite_class()


def read(text):
    Path("r.pbtxt").write_bytes(text.encode())
    return [replace(one, place="") for one in read_registry(Path("r.pbtxt"), Path("root"))]


def assert_read_alike(text):
    """As the plain spelling that protobuf writes of what it has parsed."""
    assert read(text) == read(
        text_format.MessageToString(text_format.Parse(text, SUITE()), as_utf8=True)
    )


def test_a_target_has_openxlas_id_its_tags_workflows_and_its_environments_settings():
    cpu, gpu = found = read(REGISTRY)
    assert (cpu.config_id, gpu.config_id) == ("layer_cpu_x86", "layer_gpu_l4")
    assert (cpu.artifact, cpu.workflows) == ("root/hlo/é.hlo", ("postsubmit", "scheduled"))
    assert (cpu.flags.xla, cpu.flags.runner) == (["--xla_a", "--xla_b=on"], {"num_repeats": 5})
    assert [(one.name, one.baseline) for one in cpu.limits] == [
        ("CPU_TIME MEAN", None),
        ("WALL_TIME", Baseline(15, 0.3)),
    ]
    assert gpu.metrics == ("CPU_TIME", "GPU_DEVICE_TIME", "GPU_DEVICE_MEMCPY_TIME")
    assert "--run_single_shard_id" in gpu.why_not_run and not cpu.why_not_run
    assert select(found, ["scheduled"], [], ["small"]) == [cpu]


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("hlo_workload_executor", "run_python", "no XLA program"),
        ("--num_repeats=5", "--dump_everything", "unknown flag --dump_everything"),
        ("CPU_X86", "TPU_V6", "its hardware_category is 'TPU_V6'"),
        ('"hlo_path"', '"hlo_pth"', "Did you mean hlo_path"),
    ],
)
def test_what_cannot_be_carried_out_is_listed_as_not_run(old, new, why):
    text = REGISTRY.replace(old, new) + REGISTRY.replace('"layer"', '"other"')
    broken, _, sound, _ = read(text)
    assert why in broken.why_not_run and not sound.why_not_run


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(
            ("15.0", n)
            for n in ("15", "15.", "1.5e1", "1.5E+1", "15f", "15.0F", ".15e2", "+15", "1_5")
        ),
        *(("MEDIAN", n) for n in ("2", "0x2", "MEDIAN,", "MEDIAN;")),
        *(("LESS", n) for n in ("1", "2", "0", "IMPROVEMENT_DIRECTION_UNSPECIFIED")),
        *(("é", n) for n in (r"\303\251", r"\xc3\xa9", r"\u00e9", r"\U000000e9", r'\303" "\251')),
        *(("é", n) for n in (r"\x7", r"\"\'\\\t", "#", "\r", r"\\x4", "\"\n'a'\"")),
        ('"layer"', "'la''yer'"),
        ('"layer"', '"" name: "layer"'),
        ('"TIME$"', r'"\w_TIME"'),
        ('tags: "small"', 'tags: [] tags: ["small", "Scheduled"] ab_strategy: COLOCATED'),
        ('tags: "small"', 'metadata { key: "a" } metadata: [{value: "b"}, <key: "c">]'),
        ("{ value: 0.30 }", "{}"),
        ("{ value: 0.30 }", ":<value:0.30>,"),
        ("stats { stat: MEAN }", "stats [{stat: MEAN}, {stat: P99}]"),
        (
            'value: "CPU_X86" }',
            'value: "" } workload_action_inputs { value: "CPU_X86" key: "hardware_category" }',
        ),
        ("\n", "\r\n"),
        ("  ", "\t\f\v"),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid escape")
def test_each_spelling_is_read_as_protobuf_reads_it(old, new):
    assert old in REGISTRY
    assert_read_alike(REGISTRY.replace(old, new))


@given(
    st.text(st.characters(exclude_categories=["Cs"]), max_size=8),
    st.floats(0, 1e30),
    st.fixed_dictionaries(
        dict.fromkeys(
            (
                "as_utf8",
                "as_one_line",
                "use_short_repeated_primitives",
                "pointy_brackets",
                "force_colon",
            ),
            st.booleans(),
        )
    ),
)
def test_whatever_protobuf_writes_is_read_back(tag, value, style):
    suite = text_format.Parse(REGISTRY, SUITE())
    suite.benchmarks[0].tags[0] = tag
    suite.benchmarks[0].environment_configs[0].metrics[0].stats[0].comparison.baseline.value = value
    first, _ = read(text_format.MessageToString(suite, **style))
    assert (first.labels[0], first.limits[1].baseline.value) == (tag, value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MEDIAN", "MODE", "line 24, column 9: stat: .*choose from MEAN, MEDIAN"),
        ("15.0", "-1", "line 26, column 22: value: "),
        ("threshold { value: 0.30 }", "", "line 25, column 9: threshold: is missing"),
        ('"TIME$"', '"("', "line 40, column 15: pattern: it is no regular expression"),
        ('"gpu_l4"', '"cpu_x86"', "line 33, column 23: .*duplicate config_id layer_cpu_x86"),
    ],
)
def test_an_error_gives_its_place(old, new, message):
    with pytest.raises(BadInput, match=rf"^r\.pbtxt, {message}"):
        read(REGISTRY.replace(old, new))


def cell(runs_ms, seed=1):
    record = make_record("jax", "layer_cpu_x86", seed=seed, batch=1, time=f"2026-01-01T0{seed}")
    median = {"value": sorted(runs_ms)[len(runs_ms) // 2], "unit": "ms"}
    seconds = [one / 1e3 for one in runs_ms]
    return replace(
        record,
        cell=replace(record.cell, family="hlo"),
        metrics={"wall_time": median, "cpu_time": median},
        samples={"wall_seconds": seconds, "cpu_seconds": seconds},
    )


def judged(text, runs_ms):
    return list(judge_benchmark(read(text)[0], [cell(runs_ms)], read_baselines(None)))


@pytest.mark.parametrize(
    ("statistic", "value"),
    [
        ("MEAN", 6),
        ("MEDIAN", 4),
        ("P90", 8 + 0.6 * 6),  # 3.6 places along the sorted 1, 3, 4, 8, 14
        ("P95", 8 + 0.8 * 6),
        ("P99", 8 + 0.96 * 6),
        ("STDDEV", ((25 + 9 + 4 + 4 + 64) / 5) ** 0.5),
        ("LAST_VALUE", 3),
    ],
)
def test_each_statistic_runs_over_the_timed_repeats(statistic, value):
    recorded, compared = judged(REGISTRY.replace("MEDIAN", statistic), [8, 1, 14, 4, 3])
    assert compared.figures["value"] == pytest.approx(value)
    assert (recorded.outcome, recorded.figures["value"]) == ("new", pytest.approx(6))


@pytest.mark.parametrize(
    ("direction", "fails"),
    [("LESS", [19.6]), ("GREATER", [10.4]), ("0", [10.4, 19.6])],
)
def test_each_direction_fails_beyond_its_threshold(direction, fails):
    text = REGISTRY.replace("LESS", direction)  # 15 ms ± 30% is 10.5 to 19.5
    outcomes = {ms: judged(text, [ms])[1].outcome for ms in (10.4, 10.6, 19.4, 19.6)}
    assert outcomes == {ms: "regression" if ms in fails else "passed" for ms in outcomes}


@pytest.mark.parametrize(
    ("old", "new"), [("MEDIAN", "STDDEV"), ("WALL_TIME", "LOSS"), ('      unit: "ms"', 'unit: "s"')]
)
def test_what_cannot_be_judged_is_no_pass(old, new):
    assert judged(REGISTRY.replace(old, new), [15])[1].outcome == "unconfirmed"


def test_write_changes_the_targets_own_baseline_and_no_other_character(project):
    shared = "stat: MEAN comparison { baseline { value: 1 } threshold { value: 1 } }"
    before = "\ufeff" + REGISTRY.replace("stat: MEAN", shared).replace("\n", "\r\n")
    (file := project.root / "r.pbtxt").write_bytes(before.encode())
    project.configure(families=["hlo"], hlo={"registry": "r.pbtxt", "workflow": "scheduled"})
    for seed, runs_ms in enumerate([[2, 2.5, 9], [7], [2]]):
        Store(project.results).add(cell(runs_ms, seed))
    assert "Not written: layer_cpu_x86 CPU_TIME MEAN" in project.cellbench("baseline", "--write")
    assert file.read_bytes() == before.replace("15.0", "2.5").encode()
    listed = project.cellbench("registry", "r.pbtxt")
    assert listed.startswith("layer_cpu_x86\nlayer_gpu_l4\nNot run: layer_gpu_l4: --run_single")
