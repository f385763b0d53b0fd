"""Writes decoders/: tiny checkpoints of random weights, and what Transformers computes from them.

With --real, writes decoders/real.json instead, from published checkpoints.
"""
import json
import shutil
import sys
import tempfile
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

HERE = Path(__file__).parent / 'decoders'
VOCABULARY = 320
TEXT = 'the light of the sun is the sum of all the colours, and the rain sets them apart in the sky'
SPECIAL = ['<pad>', '<s>', '</s>', '<end>']
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{% if m.role not in ['system', 'user', 'assistant'] %}"
    "{{ raise_exception('unknown role ' + m.role) }}{% endif %}\n[{{ m.role }}] {{ m.content | trim }}<end>{% endfor %}"
    '{% if add_generation_prompt %}[assistant]{% if brief %} in short{% endif %}{% endif %}'
)
CHAT = [{'role': 'system', 'content': 'Be kind. '}, {'role': 'user', 'content': 'the sky is 青?'}]

LLAMA = dict(
    vocab_size=VOCABULARY, hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=4,
    num_key_value_heads=2, max_position_embeddings=2048, bos_token_id=1, eos_token_id=2,
)
CONFIGS = {
    'gpt2': dict(
        architectures=['GPT2LMHeadModel'], vocab_size=VOCABULARY, n_embd=32, n_inner=64, n_layer=2, n_head=4,
        n_positions=40, bos_token_id=1, eos_token_id=2,
    ),
    'llama': dict(LLAMA, architectures=['LlamaForCausalLM'], head_dim=16, attention_bias=True, mlp_bias=True, rope_theta=500.0),
    'qwen2': dict(LLAMA, architectures=['Qwen2ForCausalLM'], tie_word_embeddings=True, sliding_window=4),
    'qwen3': dict(LLAMA, architectures=['Qwen3ForCausalLM'], head_dim=16, rope_parameters=dict(rope_type='default', rope_theta=900.0)),
}
ORIGINAL = dict(original_max_position_embeddings=64)
VARIANTS = {
    'gpt2': {
        'scaled by layer': dict(scale_attn_by_inverse_layer_idx=True, activation_function='gelu', layer_norm_epsilon=0.1),
        'unscaled': dict(scale_attn_weights=False),
    },
    'llama': {
        'llama3 rope': dict(rope_scaling=dict(ORIGINAL, rope_type='llama3', factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0)),
        'linear rope': dict(rope_scaling=dict(type='linear', factor=4.0), rms_norm_eps=0.1),
    },
    'qwen2': {
        'sliding window': dict(use_sliding_window=True, max_window_layers=1),
        'yarn rope': dict(rope_scaling=dict(ORIGINAL, type='yarn', factor=32.0)),
    },
    'qwen3': {
        'layer types': dict(use_sliding_window=True, sliding_window=5, layer_types=['sliding_attention', 'full_attention']),
        'yarn with all settings': dict(rope_parameters=dict(
            ORIGINAL, rope_type='yarn', rope_theta=900.0, factor=32.0, beta_fast=4, beta_slow=0.5, mscale=2.0,
            mscale_all_dim=0.5, truncate=False)),
    },
}


def write_json(path, value):
    path.write_text(json.dumps(value, ensure_ascii=False, separators=(',', ':')) + '\n')


def byte_level():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=300, special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([TEXT], trainer)
    return tokenizer


def sentence_piece():
    """As Llama 2's: it adds BOS and a space, spells rare characters in bytes, and drops a leading space."""
    pieces = [*SPECIAL, *(f'<0x{byte:02X}>' for byte in range(256)), '▁', *'abcdefghijklmnopqrstuvwxyz']
    merges = [('▁', letter) for letter in 'abcdefghijklmnopqrstuvwxyz'] + [('▁t', 'h'), ('▁th', 'e')]
    pieces += [a + b for a, b in merges]
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, merges, byte_fallback=True))
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend('▁'), normalizers.Replace(' ', '▁')])
    tokenizer.post_processor = processors.TemplateProcessing(single='<s> $A', special_tokens=[('<s>', 1)])
    tokenizer.decoder = decoders.Sequence([decoders.Replace('▁', ' '), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(' ', 1, 0)])
    return tokenizer


def write_checkpoint(kind):
    folder = HERE / kind
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / 'config.json', dict(CONFIGS[kind], model_type=kind))
    torch.manual_seed(len(CONFIGS[kind]))
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.from_pretrained(folder))
    weights = {}
    for name, weight in model.named_parameters():
        is_gain = weight.ndim == 1 and name.endswith('weight')
        weights[name] = (torch.randn_like(weight) * 0.25 + is_gain).bfloat16()
    if kind == 'gpt2':
        # As in the published file: no prefix, and stored masks.
        weights = {name.removeprefix('transformer.'): weight for name, weight in weights.items()}
        weights.update({f'h.{i}.attn.bias': torch.ones(1, 1, 40, 40).tril().bfloat16() for i in range(2)})
    if kind == 'llama':
        weights['model.layers.0.self_attn.rotary_emb.inv_freq'] = torch.ones(8)
    if kind == 'qwen2':
        weights['lm_head.weight'] = weights['model.embed_tokens.weight'].clone()
    save_file(weights, folder / 'model.safetensors', {'format': 'pt'})
    (sentence_piece() if kind == 'llama' else byte_level()).save(str(folder / 'tokenizer.json'), pretty=False)
    write_json(folder / 'tokenizer_config.json', dict(
        tokenizer_class='PreTrainedTokenizerFast', bos_token='<s>', eos_token='</s>',
        **({} if kind == 'gpt2' else {'chat_template': TEMPLATE})))


def load(kind, changes):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(HERE / kind / 'model.safetensors', folder)
        write_json(Path(folder) / 'config.json', dict(CONFIGS[kind], model_type=kind, **changes))
        return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()


def some(values, count):
    flat = values.flatten()
    return [float(f'{flat[i * len(flat) // count + i % (len(flat) // count)]:.6g}') for i in range(count)]


def ids(length, seed):
    return [4 + (seed + 7 * i + i * i * 13) % 296 for i in range(length)]


def greedy(model, prompt, count, **options):
    inputs = torch.tensor([prompt])
    out = model.generate(inputs, attention_mask=torch.ones_like(inputs), do_sample=False, max_new_tokens=count, **options)
    return out[0, len(prompt):].tolist()


def expectations(kind, changes):
    model = load(kind, changes)
    inputs = torch.tensor([ids(24, seed) for seed in range(3)])
    mask = torch.ones_like(inputs)
    mask[1, :7] = mask[2, 19:] = 0
    # The positions that generate() gives a padded batch.
    logits = model(inputs, attention_mask=mask, position_ids=(mask.cumsum(1) - 1).clamp(min=0)).logits
    found = dict(kind=kind, changes=changes, logits=some(logits.detach()[mask.bool()], 128), greedy=greedy(model, ids(9, 5), 24))
    if kind != 'gpt2':
        found['afterLongPrompt'] = greedy(model, ids(505, 6), 16)
    if not changes:
        labels = inputs[:, 1:].masked_fill((mask[:, 1:] & mask[:, :-1]) == 0, -100)
        loss = torch.nn.functional.cross_entropy(logits[:, :-1].flatten(0, 1), labels.flatten())
        loss.backward()
        gradients = {name: dict(norm=float(p.grad.norm()), some=some(p.grad, 8)) for name, p in model.named_parameters()}
        found.update(loss=loss.item(), gradients=gradients, penalized=greedy(model, ids(9, 5), 24, repetition_penalty=1.7))
    return found


def texts(kind):
    model, tokenizer = load(kind, {}), transformers.PreTrainedTokenizerFast.from_pretrained(HERE / kind)
    chat = tokenizer.apply_chat_template(CHAT, add_generation_prompt=True, return_dict=False)
    brief = tokenizer.apply_chat_template(CHAT, add_generation_prompt=True, return_dict=False, brief=True)
    plain = tokenizer.encode('the rain')
    return dict(messages=CHAT, chat=greedy(model, chat, 12), brief=greedy(model, brief, 12), plain=greedy(model, plain, 12))


def chances():
    """The distribution of the first token, under several settings."""
    model, inputs, found = load('qwen3', {}), torch.tensor([ids(9, 5)]), []
    for options in [
        dict(temperature=0.7, top_k=0), dict(temperature=1.5, top_k=5), dict(temperature=0.8, top_k=0, top_p=0.5),
        dict(temperature=2.0, top_k=12, top_p=0.6), dict(temperature=3.0, top_k=70, repetition_penalty=0.3),
    ]:
        out = model.generate(inputs, do_sample=True, max_new_tokens=1, output_scores=True, return_dict_in_generate=True, **options)
        found.append(dict(options=options, chances=[float(f'{p:.4g}') for p in out.scores[0][0].softmax(0)]))
    return found


def real():
    found = {}
    for name, prompt in [
        ('openai-community/gpt2', 'The history of the printing press begins'),
        ('HuggingFaceTB/SmolLM2-135M-Instruct', [{'role': 'user', 'content': 'Why is the sky blue? Answer in one sentence.'}]),
    ]:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        is_text = isinstance(prompt, str)
        inputs = tokenizer.encode(prompt) if is_text else tokenizer.apply_chat_template(prompt, add_generation_prompt=True, return_dict=False)
        tokens = greedy(model, inputs, 48)
        found[name] = dict(prompt=prompt, tokens=tokens, text=tokenizer.decode(tokens, skip_special_tokens=True))
    return found


if '--real' in sys.argv:
    write_json(HERE / 'real.json', real())
else:
    cases = {}
    for kind in CONFIGS:
        write_checkpoint(kind)
        cases[kind] = expectations(kind, {})
        cases.update({f'{kind}, {name}': expectations(kind, changes) for name, changes in VARIANTS[kind].items()})
    write_json(HERE / 'expected.json', dict(
        transformers=transformers.__version__, cases=cases, texts={kind: texts(kind) for kind in ['llama', 'qwen3']}, chances=chances()))
