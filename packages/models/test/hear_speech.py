"""Prints what Transformers hears, with a model, in files of f32 samples at 16 kHz."""

import json
import sys

import numpy as np
import transformers as tf

name, *paths = sys.argv[1:]
model, processor = tf.WhisperForConditionalGeneration.from_pretrained(name), tf.WhisperProcessor.from_pretrained(name)
texts = []
for path in paths:
    samples = np.fromfile(path, np.float32)
    is_long = len(samples) > 30 * 16000
    options = dict(truncation=False, padding="longest") if is_long else {}
    features = processor(samples, sampling_rate=16000, return_tensors="pt", **options).input_features
    texts += processor.batch_decode(model.generate(features, return_timestamps=is_long), skip_special_tokens=True)
print(json.dumps(texts))
