"""A tiny Llama of our own, as a Transformers folder and as GGUF files."""

import io
import json
from pathlib import Path

import numpy as np

from cellbench.suites.inference.generation.prompts import OWN_FILE
from support.jobs import configure, measure

BRIEF = {"seeds": [1], "warmup_seconds": 0, "seconds": 0, "prompt_tokens": [24], "new_tokens": 16}
TOKENS, WIDTH, HEADS, CACHED_HEADS, CONTEXT = 512, 64, 4, 2, 256
TEMPLATE = "{{ bos_token }}{% for one in messages %}Q: {{ one.content }}\n{% endfor %}A:"
_LAYER = {
    "self_attn.q_proj": ("attn_q", WIDTH, WIDTH),
    "self_attn.k_proj": ("attn_k", WIDTH // 2, WIDTH),
    "self_attn.v_proj": ("attn_v", WIDTH // 2, WIDTH),
    "self_attn.o_proj": ("attn_output", WIDTH, WIDTH),
    "mlp.gate_proj": ("ffn_gate", 128, WIDTH),
    "mlp.up_proj": ("ffn_up", 128, WIDTH),
    "mlp.down_proj": ("ffn_down", WIDTH, 128),
    "input_layernorm": ("attn_norm", WIDTH),
    "post_attention_layernorm": ("ffn_norm", WIDTH),
}


def weights(layers=2):
    """By their names in Transformers: each one's name in a GGUF file, and its values."""
    shapes = {
        "model.embed_tokens": ("token_embd", TOKENS, WIDTH),
        "model.norm": ("output_norm", WIDTH),
        "lm_head": ("output", TOKENS, WIDTH),
    }
    for at in range(layers):
        for name, (other, *shape) in _LAYER.items():
            shapes[f"model.layers.{at}.{name}"] = f"blk.{at}.{other}", *shape
    draw = np.random.default_rng(0).normal
    return {
        f"{name}.weight": (
            f"{other}.weight",
            (draw(0, 0.2, shape) if shape[1:] else np.ones(shape)).astype(np.float32),
        )
        for name, (other, *shape) in shapes.items()
    }


def vocabulary():
    import sentencepiece

    file, lines = io.BytesIO(), iter(OWN_FILE.read_text("utf-8").splitlines())
    options = {"model_type": "bpe", "byte_fallback": True, "minloglevel": 2, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=file, vocab_size=TOKENS, **options
    )
    return sentencepiece.SentencePieceProcessor(model_proto=file.getvalue())


def save_folder(name="tiny", **changes):
    from safetensors.numpy import save_file

    (folder := Path(name)).mkdir()
    config = {
        **{"architectures": ["LlamaForCausalLM"], "model_type": "llama", "dtype": "float32"},
        **{"vocab_size": TOKENS, "hidden_size": WIDTH, "intermediate_size": 128},
        **{"num_attention_heads": HEADS, "num_key_value_heads": CACHED_HEADS},
        **{"num_hidden_layers": 2, "max_position_embeddings": CONTEXT, "rms_norm_eps": 1e-5},
        **{"bos_token_id": 1, "eos_token_id": 2, "tie_word_embeddings": False},
    }
    words = {"tokenizer_class": "LlamaTokenizer", "chat_template": TEMPLATE, "bos_token": "<s>"}
    (folder / "config.json").write_text(json.dumps(config | changes))
    (folder / "tokenizer_config.json").write_text(json.dumps(words))
    (folder / "tokenizer.model").write_bytes(vocabulary().serialized_model_proto())
    tensors = {key: values for key, (_, values) in weights().items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return str(folder)


def save_gguf(name, kind="F32", *, reorders=True, layers=2, end_token=2):
    """llama.cpp turns pairs of neighbouring rows, where Transformers pairs a head's two halves."""
    import gguf

    file, words = gguf.GGUFWriter(name, "llama"), vocabulary()
    file.add_context_length(CONTEXT)
    file.add_embedding_length(WIDTH)
    file.add_feed_forward_length(128)
    file.add_block_count(layers)
    file.add_head_count(HEADS)
    file.add_head_count_kv(CACHED_HEADS)
    file.add_layer_norm_rms_eps(1e-5)
    file.add_tokenizer_model("llama")
    file.add_token_list([words.id_to_piece(at) for at in range(TOKENS)])
    file.add_token_scores([words.get_score(at) for at in range(TOKENS)])
    file.add_token_types([2, 3, 3, *(6 if words.is_byte(at) else 1 for at in range(3, TOKENS))])
    file.add_eos_token_id(end_token)
    file.add_chat_template(TEMPLATE)
    for key, values in weights(layers).values():
        if reorders and key.endswith(("attn_q.weight", "attn_k.weight")):
            halves = values.reshape(-1, 2, WIDTH // HEADS // 2, WIDTH)
            values = halves.swapaxes(1, 2).reshape(values.shape)
        own = gguf.GGMLQuantizationType[kind if values.ndim > 1 else "F32"]
        file.add_tensor(key, gguf.quantize(values, own), raw_dtype=own)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
    return str(name)


def configure_generation(recipe, shared=(), **section):
    section = {**BRIEF, "recipes": {"m": recipe}, **section}
    configure(families=["generation"], generation=section, **dict(shared))


def generate(recipe, shared=(), **section):
    """Its records, by row."""
    configure_generation(recipe, shared, **section)
    found = measure()
    assert found.failures == []
    return {record.cell.implementation: record for record in found.records}
