"""all-MiniLM-L6-v2 as an `embed_fn`. The model is downloaded on first use."""

from functools import cache

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import CompiledTokenizer, Tokenizer, Truncation

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
LONGEST = 256  # tokens, as the model's card says


@cache
def _model() -> tuple[CompiledTokenizer, onnxruntime.InferenceSession]:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=LONGEST)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each core scores a set of its own
    session = onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"), options)
    return tokenizer.compile(), session


@cache
def _vector(text: str) -> np.ndarray:
    tokenizer, session = _model()
    ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    mean = session.run(None, inputs)[0][0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def embed(texts: list[str]) -> np.ndarray:
    return np.array([_vector(text) for text in texts])
