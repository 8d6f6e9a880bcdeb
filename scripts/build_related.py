"""Build mcp_router/core/language/data/related.bin from public embedding models.

    pip install sentence-transformers
    python scripts/build_related.py         about 15 minutes on two cores

No tool and no query goes into it: only the models' own vocabularies, and ours.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sentence_transformers import SentenceTransformer
from transformers import AutoTokenizer

from mcp_router.core.language import related, vocabulary
from mcp_router.core.language.words import stem

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
GPT2 = "openai-community/gpt2"

SIZE_LIMIT = 2_000_000
# A word's salience is how far it moves these sentences.
FRAMES = ("find a restaurant {}", "{} update the file", "can you {} my account")
TYPICAL_MOVE = 0.25
UNRELATED_COSINE = 0.2
NEIGHBOURS_OF_WORD, NEIGHBOURS_OF_NAME = 28, 8
ALWAYS_KEPT = 8  # beyond these, a neighbour must be common enough to turn up in a tool
COMMON_STEMS = 8_000
TRANSLATIONS, SURE_TRANSLATION, LOOSE_TRANSLATION = 3, 0.78, 0.55
FOREIGN_WORD = re.compile(
    "▁?[\u4e00-\u9fff]{1,2}|▁?[\uac00-\ud7af]{2}|▁[a-z\xdf-\u024f\u1e00-\u1eff]{4,}|▁[а-яёіїє]{4,}"
)


class Row(NamedTuple):
    stem: str
    salience: float
    neighbours: list[tuple[int, float]]


def embed(model: str, texts: list[str]) -> np.ndarray:
    return SentenceTransformer(model).encode(texts, batch_size=256, normalize_embeddings=True)


def tokens(model: str) -> list[str]:
    """A tokenizer's vocabulary, which is roughly in order of frequency."""
    ids = AutoTokenizer.from_pretrained(model).get_vocab()
    return sorted(ids, key=ids.get)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def nearest(
    vectors: np.ndarray, among: np.ndarray, count: int
) -> Iterator[list[tuple[int, float]]]:
    for start in range(0, len(vectors), 2_000):
        for cosines in vectors[start : start + 2_000] @ among.T:
            lines = np.argpartition(-cosines, count)[:count]
            yield [(int(line), float(cosines[line])) for line in lines[np.argsort(-cosines[lines])]]


class English:
    """English stems, most frequent first."""

    def __init__(self) -> None:
        web = [token[1:] for token in tokens(GPT2) if re.fullmatch("Ġ[A-Za-z]{2,}", token)]
        books = [token for token in tokens(MINILM) if re.fullmatch("[a-z]{2,}", token)]
        data = tomllib.loads(vocabulary.PATH.read_text(encoding="utf-8"))
        ours = re.findall(r"\b[a-z]{2,}\b", data["alike"] + data["means"] + data["phrases"])
        frequency: dict[str, float] = defaultdict(float)
        for source in (books, dict.fromkeys(map(str.lower, web))):
            for rank, word in enumerate(source):
                frequency[word] += 1 / (rank + 30)
        for word in ours:
            frequency[word] = max(frequency[word], 1 / 3_000)
        self.words = sorted(frequency, key=lambda word: (-frequency[word], word))
        self.frequency = np.array([frequency[word] for word in self.words], dtype=np.float32)
        self.forms: dict[str, list[int]] = defaultdict(list)
        for number, word in enumerate(self.words):
            self.forms[stem(word)].append(number)
        # What the web only ever capitalises is a name.
        self.ordinary = {stem(word) for word in web + ours if word.islower()}
        ranked = [line for line, word in enumerate(self.forms) if word in self.ordinary]
        self.common = set(ranked[:COMMON_STEMS])
        # Each vocabulary has its own word fragments, which attract every word a model lacks.
        whole = {stem(word) for word in set(books) & set(web) if len(word) > 3} | set(
            map(stem, ours)
        )
        self.whole = [line for line, word in enumerate(self.forms) if word in whole]

    def by_stem(self, by_word: np.ndarray) -> np.ndarray:
        forms = self.forms.values()
        return np.array([np.average(by_word[at], 0, self.frequency[at]) for at in forms])

    def vectors(self, model: str) -> tuple[np.ndarray, np.ndarray]:
        """Each stem's direction, and the centre that it is measured from."""
        by_word = embed(model, self.words)
        centre = by_word.mean(0)
        return unit(self.by_stem(by_word - centre)), centre

    def saliences(self) -> np.ndarray:
        moves = []
        for frame in FRAMES:
            texts = [" ".join(frame.format(word).split()) for word in ["", *self.words]]
            vectors = embed(MINILM, texts)
            moves.append(1 - vectors[1:] @ vectors[0])
        return self.by_stem(np.mean(moves, axis=0)) / TYPICAL_MOVE


def english_rows(english: English, vectors: np.ndarray) -> Iterator[Row]:
    found = zip(english.forms, english.saliences(), nearest(vectors, vectors, 120), strict=True)
    for own_line, (word, salience, near) in enumerate(found):
        kept = [
            (line, (cosine - UNRELATED_COSINE) / (1 - UNRELATED_COSINE))
            for rank, (line, cosine) in enumerate(near)
            if line != own_line
            and cosine > UNRELATED_COSINE + 0.02
            and (rank <= ALWAYS_KEPT or line in english.common)
        ]
        count = NEIGHBOURS_OF_WORD if word in english.ordinary else NEIGHBOURS_OF_NAME
        yield Row(word, salience, kept[:count])


def foreign_rows(
    english: English, rows: list[Row], vectors: np.ndarray, centre: np.ndarray
) -> Iterator[Row]:
    """Words of other languages that have a sure translation, most frequent first."""
    pieces = (token.lower() for token in tokens(MULTILINGUAL))
    words = [piece.lstrip("▁") for piece in pieces if FOREIGN_WORD.fullmatch(piece)]
    words = [word for word in dict.fromkeys(words) if stem(word) not in english.forms]
    lines = english.whole
    translations = nearest(unit(embed(MULTILINGUAL, words) - centre), vectors[lines], TRANSLATIONS)
    seen = set()
    for word, near in zip(words, translations, strict=True):
        best_line, best = near[0]
        if best >= SURE_TRANSLATION and stem(word) not in seen:
            seen.add(stem(word))
            kept = [
                (lines[line], ((cosine - LOOSE_TRANSLATION) / (best - LOOSE_TRANSLATION)) ** 2)
                for line, cosine in near
                if cosine > best - 0.15
            ]
            yield Row(stem(word), rows[lines[best_line]].salience, kept)


def pack(english: list[Row], foreign: list[Row]) -> bytes:
    """As many of the rows as fit the size limit, in the format that related.py describes."""
    rows = english + foreign
    sizes = [
        len(row.stem.encode()) + 3 + related.NEIGHBOUR.size * len(row.neighbours) for row in rows
    ]
    rows = rows[: np.searchsorted(np.cumsum(sizes), SIZE_LIMIT - related.HEADER.size)]
    text = "\n".join(row.stem for row in rows).encode()
    print(f"{len(english):,} English stems, {len(rows) - len(english):,} foreign")
    return b"".join(
        [
            related.HEADER.pack(len(english), len(text)),
            text,
            bytes(min(255, max(5, round(100 * row.salience))) for row in rows),
            bytes(len(row.neighbours) for row in rows),
            *(
                related.NEIGHBOUR.pack(line, round(255 * nearness))
                for row in rows
                for line, nearness in row.neighbours
            ),
        ]
    )


def main() -> None:
    english = English()
    multilingual, centre = english.vectors(MULTILINGUAL)
    # Three models agree on meaning more than on spelling.
    together = unit(
        np.hstack([english.vectors(MINILM)[0], english.vectors(MPNET)[0], multilingual])
    )
    rows = list(english_rows(english, together))
    foreign = list(foreign_rows(english, rows, multilingual, centre))
    related.PATH.write_bytes(pack(rows, foreign))


if __name__ == "__main__":
    main()
