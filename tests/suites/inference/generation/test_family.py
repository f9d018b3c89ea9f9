"""Rows, gates and bad input, through the real jobs."""

import json
from pathlib import Path

import pytest

from cellbench.analysis.family import analyse_folder
from cellbench.core.errors import BadInput
from cellbench.core.speed import schedule_of
from cellbench.measure import race
from cellbench.suites.inference.choices import choices
from support.jobs import configure, measure, request
from support.language_models import configure_generation, generate, save_folder, save_gguf

pytestmark = pytest.mark.heavy


def choice():
    [found] = choices(*analyse_folder(request().matrix.store))
    return found


@pytest.mark.slow
def test_a_conversion_with_its_attention_in_the_wrong_order_fails_and_is_never_ranked():
    kinds = [("good", "F32", True), ("q8", "Q8_0", True), ("q4", "Q4_0", True)]
    kinds += [("bad", "F32", False), ("bad_q8", "Q8_0", False)]
    names = [save_gguf(f"{name}.gguf", kind, reorders=right) for name, kind, right in kinds]
    rows = generate({"model": save_folder(), "gguf": names}, implementations=["Transformers"])
    gates = {name.partition(".")[0]: record.gates["same_output"] for name, record in rows.items()}
    assert [name for name, gate in gates.items() if not gate["passed"]] == ["bad", "bad_q8"]
    order = [gates[name]["kl_divergence"] for name in ("good", "q8", "q4", "bad")]
    assert order == sorted(order) and order[0] < 1e-4 < order[1] < 0.01 < order[2]
    assert gates["good"]["top_token_agreement"] > 0.99 > 0.5 > gates["bad"]["top_token_agreement"]
    ranked = {*choice().contests[1].places} - {"transformers_bf16"}
    assert ranked == {"good.gguf", "q8.gguf", "transformers_fp32"}
    assert not {"bad.gguf", "bad_q8.gguf"} & {row.name for row in choice().front(1)}
    assert all(record.gates["token_counts"]["passed"] for record in rows.values())
    assert {schedule_of(record)["method"] for record in rows.values()} == {"turns"}
    metrics = rows["q8.gguf"].metrics
    assert metrics["throughput"]["unit"] == "tokens/s"
    # 34 bytes for 32 of its 139,264 weights in matrices, and 32 bits for the other 320.
    assert metrics["bits_per_weight"]["value"] == pytest.approx(
        (139_264 * 8.5 + 320 * 32) / 139_584
    )


def test_of_gguf_files_alone_the_most_precise_is_the_reference_and_memory_parts_them(monkeypatch):
    names = [save_gguf(f"{kind}.gguf", kind) for kind in ("Q4_0", "Q8_0")]
    monkeypatch.setattr(race, "available_mib", lambda: 1)
    rows = generate({"model": names[0], "gguf": names[1]}, batch=[2])
    assert rows["Q8_0.gguf"].gates["same_output"]["detail"] == "it is the reference"
    assert "may not fit in memory" in schedule_of(rows["Q8_0.gguf"])["why"]
    assert [*choice().contests[2].places] == ["Q8_0.gguf"]
    assert "against Q8_0.gguf, as no file given is more precise" in choice().answers[0].remarks[-1]


def test_where_two_files_disagree_neither_is_trusted_and_each_is_named_by_its_row():
    Path("b").mkdir()
    rows = generate(
        {"model": save_gguf("m.gguf", "Q8_0"), "gguf": save_gguf("b/m.gguf", reorders=False)},
        save="out",
    )
    assert rows["m.gguf"].gates["same_output"]["reference"] == "m_2.gguf"
    assert rows["m_2.gguf"].notes[0].endswith("b/m.gguf") and choice().is_disputed
    [check] = (
        request().matrix.family("generation").conclude(*analyse_folder(request().matrix.store))
    )
    assert (check.name, check.outcome) == ("save", "unconfirmed") and not Path("out").exists()


def refusal(recipe, **section):
    configure_generation(recipe, **section)
    with pytest.raises(BadInput) as error:
        family = request().matrix.family("generation")
        family.refresh()
        family.build_together(family.implementations, defers=False)
    return str(error.value)


def test_a_prompt_beyond_the_context_is_refused():
    words = refusal(save_gguf("m.gguf"), prompt_tokens=[8, 250])
    assert "its context holds 256 tokens, and the prompt with the new ones has 266" in words
    Path("long.txt").write_text("short\n" + "many words " * 200)
    words = refusal({"model": "m.gguf", "prompts": "long.txt"})
    assert "a prompt in" in words and "long.txt" in words and "holds 256" in words


@pytest.mark.parametrize("kept_bytes", [0, 3000, -1000])
def test_a_damaged_gguf_file_is_refused(kept_bytes):
    Path("cut.gguf").write_bytes(Path(save_gguf("m.gguf")).read_bytes()[:kept_bytes])
    words = refusal({"model": "m.gguf", "gguf": "cut.gguf"})
    assert "cut.gguf: llama.cpp cannot load it" in words and "fetch or make it again" in words


def test_an_engine_that_is_named_for_a_file_that_it_cannot_read_is_refused():
    assert "cannot read a GGUF file" in refusal(save_gguf("m.gguf"), implementations=["ort_genai"])


def test_a_gguf_file_of_another_model_is_refused():
    words = refusal({"model": save_gguf("m.gguf"), "gguf": save_gguf("q.gguf", "Q8_0", layers=3)})
    assert "q.gguf: it is another model, with 3 layers" in words and "m.gguf has 2 layers" in words


def test_a_model_or_a_cache_that_does_not_fit_in_memory_is_refused():
    words = refusal(
        save_folder(hidden_size=2**20, head_dim=2**18), implementations=["transformers"]
    )
    assert "it does not fit in memory" in words and "name only its GGUF files" in words
    configure_generation(save_gguf("m.gguf"), batch=[10**9])
    [failure] = measure().failures
    assert "with its cache it needs about" in failure and "smaller batch" in failure


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"model_type": "t5", "is_encoder_decoder": True}, "t5 is an encoder-decoder model"),
        ({"quantization_config": {"bits": 4}}, "its weights are quantised"),
        ({"architectures": ["BertModel"]}, "it generates no text"),
    ],
)
def test_a_model_of_another_kind_is_refused_by_name(config, words):
    Path("m").mkdir()
    Path("m/config.json").write_text(json.dumps(config))
    assert words in refusal("m")


def test_the_family_inference_does_not_time_one_pass_of_it():
    configure(families=["inference"], inference={"recipes": {"m": save_folder()}})
    with pytest.raises(BadInput, match="generates text"):
        request().matrix.family("inference").artifact("m")
