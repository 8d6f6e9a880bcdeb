"""all-MiniLM-L6-v2 as an `embed_fn`. The model is downloaded on first use."""

from functools import cache

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
LONGEST = 256  # tokens, as the model's card says


@cache
def _model() -> tuple[Tokenizer, onnxruntime.InferenceSession]:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(LONGEST)
    return tokenizer, onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"))


@cache
def _vector(text: str) -> np.ndarray:
    tokenizer, session = _model()
    ids = np.array([tokenizer.encode(text).ids])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    mean = session.run(None, inputs)[0][0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def embed(texts: list[str]) -> np.ndarray:
    return np.array([_vector(text) for text in texts])
