"""`gguf_model.py SHAPE TYPE FILE` writes the random Llama of decoders.py for llama.cpp. TYPE is BF16, Q8_0 or Q4_0."""

import sys
from pathlib import Path

import gguf
import torch
from decoders import config_of, weight_of

shape, kind, file = sys.argv[1], gguf.GGMLQuantizationType[sys.argv[2]], Path(sys.argv[3])
config = config_of(shape)
width, inner, layers = config["hidden_size"], config["intermediate_size"], config["num_hidden_layers"]
heads, key_heads, vocabulary = config["num_attention_heads"], config["num_key_value_heads"], config["vocab_size"]
size = width // heads

file.parent.mkdir(parents=True, exist_ok=True)
writer = gguf.GGUFWriter(file.with_suffix(".draft"), "llama")
writer.add_context_length(2048)
writer.add_embedding_length(width)
writer.add_feed_forward_length(inner)
writer.add_block_count(layers)
writer.add_head_count(heads)
writer.add_head_count_kv(key_heads)
writer.add_rope_dimension_count(size)
writer.add_layer_norm_rms_eps(1e-6)
writer.add_tokenizer_model("llama")
writer.add_token_list([f"<0x{i:02X}>" if i < 256 else f"<{i}>" for i in range(vocabulary)])
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)


def add(key, *dimensions, stored=kind):
    weight = weight_of(f"{key}.weight", dimensions, torch.float32, "cpu")
    if key.endswith(("q_proj", "k_proj")):
        # llama.cpp turns neighbours, and Transformers the two halves of a head.
        weight = weight.view(-1, 2, size // 2, width).transpose(1, 2).reshape(dimensions)
    stored = stored if len(dimensions) == 2 else gguf.GGMLQuantizationType.F32
    writer.add_tensor(f"{names.get_name(key)}.weight", gguf.quantize(weight.numpy(), stored), raw_dtype=stored)


for table in ["model.embed_tokens"] + ([] if config["tie_word_embeddings"] else ["lm_head"]):
    add(table, vocabulary, width, stored=gguf.GGMLQuantizationType.Q8_0 if kind.name == "Q4_0" else kind)
parts = {"input_layernorm": [width], "post_attention_layernorm": [width], "self_attn.o_proj": [width, width]}
parts |= {f"self_attn.{name}_proj": [width if name == "q" else key_heads * size, width] for name in "qkv"}
parts |= {"mlp.gate_proj": [inner, width], "mlp.up_proj": [inner, width], "mlp.down_proj": [width, inner]}
for layer in range(layers):
    for key, dimensions in parts.items():
        add(f"model.layers.{layer}.{key}", *dimensions)
add("model.norm", width)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
file.with_suffix(".draft").rename(file)
