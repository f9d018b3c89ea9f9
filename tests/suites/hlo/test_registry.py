import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellbench.config.arguments import ConfigArguments
from cellbench.core.errors import BadInput
from cellbench.plan.request import load_matrix
from cellbench.suites.hlo.benchmark import select
from cellbench.suites.hlo.family import SHIPPED_REGISTRY
from cellbench.suites.hlo.hardware import Host, gpu_category
from cellbench.suites.hlo.registry import parse_registry, read_registry
from cellbench.suites.hlo.textproto import parse_textproto

TEXTPROTO = """# A comment.
benchmarks: [
  {
    name: "my_layer"
    description: "A layer," ' in "two" parts'
    owner: "team@"
    input_artifact: { input_format: HLO_TEXT artifact_path: "my layer.hlo" }
    model_source_info: ["Mine"]
    hardware_execution_configs: [{
      hardware_category: CPU_X86
      topology: { num_hosts: 1, num_devices_per_host: 1, multi_host: false }
      workflow_type: [PRESUBMIT, SCHEDULED]
      runtime_flags: ["--num_repeats=1000", "--xla_a=b"]
    }, {
      hardware_category: GPU_H100
      topology: { num_hosts: 2, num_devices_per_host: 8 }
      target_metrics: [PEAK_GPU_MEMORY]
      workflow_type: [MANUAL]
    }]
    update_frequency_policy: QUARTERLY
    github_labels: ["big"]
  }
]
"""
GUIDES_SPELLING = """benchmarks {
  name: "my_layer"; github_labels: "big"
  input_artifact < input_format: HLO_TEXT, artifact_path: "my layer.hlo" >
  hardware_targets {
    hardware_category: CPU_X86 multi_device: false
    run_frequencies: PRESUBMIT run_frequencies: SCHEDULED
    xla_compilation_flags: "--xla_a=b" runtime_flags: "--num_repeats 1e3"
  }
  hardware_targets {
    hardware_category: GPU_H100 topology { num_hosts: 2 num_devices_per_host: 8 }
    target_metrics: PEAK_GPU_MEMORY run_frequencies: [MANUAL,]
  }
}
"""
YAML = """benchmarks:
  - name: my_layer
    input_artifact: {input_format: hlo_text, artifact_path: my layer.hlo,}
    github_labels: big
    hardware_targets:
      - hardware_category: cpu_x86
        run_frequencies: [presubmit, scheduled]
        runtime_flags: --num_repeats=1e3 --xla_a=b
      - hardware_category: GPU_H100
        topology: {num_hosts: 2, num_devices_per_host: 8}
        target_metrics: peak_gpu_memory
        workflow_type: manual
"""
SAVED_AS = [
    lambda text: text,
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: text.replace("  ", "\t"),
]


def read(text):
    Path("r.yml").write_bytes(text.encode())
    return read_registry(Path("r.yml"), Path("root"))


@pytest.mark.parametrize("save", SAVED_AS)
@pytest.mark.parametrize("text", [TEXTPROTO, GUIDES_SPELLING, YAML], ids=["proto", "guide", "yaml"])
def test_every_spelling_means_the_same(text, save):
    first, _, last = found = read(save(text))
    assert [one.config_id for one in found] == [
        "my_layer_x86_1h1d_presubmit",
        "my_layer_x86_1h1d_scheduled",
        "my_layer_h100_2h8d_manual",
    ]
    assert (first.artifact, first.labels) == ("root/my layer.hlo", ("big",))
    assert (first.metrics, last.metrics) == (("CPU_TIME",), ("PEAK_GPU_MEMORY",))
    assert (first.flags.xla, first.flags.runner) == (["--xla_a=b"], {"num_repeats": 1000})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            TEXTPROTO.replace("owner", "ownr"),
            "line 6, column 5: ownr: unknown key. Did you mean owner",
        ),
        (
            TEXTPROTO.replace("SCHEDULED", "NIGHTLY"),
            "line 12, column 34: workflow_type: unknown value",
        ),
        (TEXTPROTO.replace("CPU_X86", "TPU"), "line 10, column 7: .* as in GPU_H100"),
        (
            TEXTPROTO.replace("--num_repeats", "--num_repeat"),
            "line 13, column 23: .*unknown flag --num_repeat\\. Did",
        ),
        (TEXTPROTO.replace("=1000", "=0"), "line 13, column 23: .*give a whole number"),
        (
            TEXTPROTO.replace("host: false", "host: true"),
            "line 11, column 58: .*does not fit 1 host",
        ),
        (
            TEXTPROTO.replace('owner: "team@"', 'name: "x"'),
            "line 6, column 5: duplicate key 'name'",
        ),
        (TEXTPROTO.replace('"team@"', '"team@'), "line 6, column 12: "),
        (TEXTPROTO[:-2], "line 22, column 3: expected .*the end of the file"),
        (TEXTPROTO + GUIDES_SPELLING, "line 25, column 3: .*duplicate name 'my_layer', .* line 4"),
        (YAML.replace("my_layer", "../up"), "line 2, column 5: .*a name holds"),
        (YAML.replace("    github", "     github"), r"line 4, column \d+: not valid YAML"),
        (
            YAML + "      - {hardware_category: CPU_X86, workflow_type: presubmit}",
            "duplicate config_id",
        ),
        ("a {" * 5000 + "}" * 5000, "more than 20 levels"),
        ("", "benchmarks: is missing"),
    ],
    ids=range(15),
)
def test_an_error_gives_the_file_the_line_and_the_column(text, message):
    with pytest.raises(BadInput, match=rf"^r\.yml.*{message}"):
        read(text)


KEYS = st.from_regex("[a-z_]{1,6}", fullmatch=True)
TEXTS = st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=8)
VALUES = st.recursive(
    TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(KEYS, VALUES, max_size=3), st.sampled_from([" ", ", ", " # }\n"]))
def test_text_format_reads_back_what_was_written(message, gap):
    def write(value):
        if isinstance(value, dict):
            return "{" + "".join(f"{key}: {write(item)}{gap}" for key, item in value.items()) + "}"
        if isinstance(value, str):
            return json.dumps(value, ensure_ascii=False)
        return f"[{', '.join(map(write, value))}]"

    assert parse_textproto(write(message)[1:-1], "", ()).content == message


def test_yaml_with_no_sentence_in_it_is_not_taken_for_the_text_format():
    text = "benchmarks:\n  - name: one\n    github_labels: [a]\n"
    assert parse_registry(text, "r").content == {
        "benchmarks": [{"name": "one", "github_labels": ["a"]}]
    }


def test_filters_combine_and_a_config_id_names_its_own_workflow():
    def workflows(*filters):
        return [one.workflow for one in select(read(YAML), *filters)]

    assert workflows(["scheduled"], ["my_layer"], ["BIG", "other"]) == ["scheduled"]
    assert workflows(["scheduled"], ["my_layer_h100_2h8d_manual"], []) == ["manual"]
    assert workflows([], [], ["other"]) == []


@pytest.mark.parametrize(
    ("category", "model", "runs"),
    [
        ("GPU_H100", "NVIDIA H100 80GB HBM3", True),
        ("GPU_L4", "NVIDIA L40S", False),
        ("GPU_H100", "NVIDIA H100 80GB HBM3 MIG 1g.10gb", False),
        ("GPU_RTX_4070", "NVIDIA GeForce RTX 4070 Ti", False),
        ("GPU_RTX_4070_TI", "NVIDIA GeForce RTX 4070 Ti", True),
        ("CPU_X86", "NVIDIA L4", False),
    ],
)
def test_a_target_runs_only_on_the_hardware_that_it_names(category, model, runs):
    one, _, several_hosts = read(TEXTPROTO.replace("CPU_X86", category))
    host = Host("cuda", gpu_category(model), 8)
    assert (host.why_not(one) is None) == runs
    assert "needs 2 hosts" in host.why_not(several_hosts)


def test_a_matrix_with_no_target_for_this_machine_gives_each_kind_of_reason():
    chosen = "hlo={recipes: [attention_l4_1h1d_presubmit, attention_h100_1h1d_presubmit]}"
    matrix = load_matrix(ConfigArguments((), ("device=cpu", "families=hlo", chosen)))
    with pytest.raises(BadInput, match="for GPU_L4, and the device is cpu; nor attention_h100"):
        matrix.cells()


def test_the_registry_command_prints_ids_or_a_matrix(project):
    listed = project.cellbench(
        "registry", SHIPPED_REGISTRY, "--label=collectives", "--workflow=SCHEDULED"
    )
    assert listed == "all_reduce_x86_1h2d_scheduled\nall_reduce_arm64_1h2d_scheduled\n"
    words = ["--github-matrix", "--name=attention_l4_1h1d_presubmit"]
    [entry] = json.loads(project.cellbench("registry", SHIPPED_REGISTRY, *words))["include"]
    assert (entry["hardware_category"], entry["device"]) == ("GPU_L4", "cuda")
