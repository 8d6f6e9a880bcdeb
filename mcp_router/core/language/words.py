"""Text into words, and words into the stems that are compared."""

import re
import sys
import threading
import unicodedata
from itertools import chain, pairwise

from mcp_router.core.language.related import related_words

Word = tuple[str, str]
"""A stem, and the word that it came from, in lower case."""

# Thai, Lao, Khmer, kana, Han and Hangul: no spaces, or particles joined to the word.
_UNSPACED = "\u0e00-\u0eff\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"
# `\w` leaves out the vowel signs of Hebrew, Arabic and the Indic scripts.
_VOWEL_SIGNS = "\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_RUN = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_VOWEL_SIGNS}])+)")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# Over a word's case pattern: getURLs is "aaaAAAa", and splits as "aaa", "AAAa".
_CASE_PART = re.compile(r"A{2,}a(?!a)|A+(?!a)0*|A?[a0]+|A")
_ACCENTS = dict.fromkeys([*range(0x300, 0x370), *range(0x591, 0x5C8), *range(0x64B, 0x660)])
_STROKES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "œ": "oe", "æ": "ae"})
_PLAIN_LETTERS = _ACCENTS | _STROKES
_LONGEST_STEMMED = 40

if sys.version_info < (3, 15):
    from Stemmer import Stemmer

    _english, _russian = Stemmer("english", 0), Stemmer("russian", 0)
else:  # PyStemmer has no wheel here. These are the same algorithms, in Python.
    from snowballstemmer import stemmer

    _english, _russian = stemmer("english"), stemmer("russian")
_stemming = threading.Lock()  # a Snowball stemmer keeps state between calls


def fold(text: str) -> str:
    """Drop case and accents."""
    if text.isascii():
        return text.lower()
    bare = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN_LETTERS)
    return unicodedata.normalize("NFC", bare)


def stem(word: str) -> str:
    if len(word) > _LONGEST_STEMMED:
        return fold(word)
    with _stemming:
        if "\u0400" <= word[0] <= "\u04ff":  # Russian endings need their accents
            return fold(_russian.stemWord(word.lower()))
        return str(_english.stemWord(fold(word)))


def _split_case(run: str) -> list[str]:
    if run.islower() or run.isupper() or run[1:].islower():
        return [run]
    pattern = "".join("A" if c.isupper() else "0" if c.isdigit() else "a" for c in run)
    parts = [run[part.start() : part.end()] for part in _CASE_PART.finditer(pattern)]
    if len(parts) != 2 or run[0].islower():
        return parts
    # GitHub is one word. PagerDuty, which the table lacks, may be typed as one or as two.
    return [run] if related_words().is_english(stem(run)) else [run, *parts]


def split_chunk(chunk: str) -> tuple[Word, ...]:
    """The words in a text without spaces, with snake_case and camelCase split."""
    if chunk.isascii() and chunk.isalpha() and chunk.islower():
        return ((stem(chunk), chunk),)
    found: list[Word] = []
    for unspaced, spaced in _RUN.findall(unicodedata.normalize("NFKC", chunk)):
        if unspaced:
            found += [(gram, gram) for gram in chain(unspaced, map("".join, pairwise(unspaced)))]
        else:
            found += [(stem(part), part.lower()) for part in _split_case(spaced)]
    return tuple([word for word in found if word[0]])  # a lone accent folds to nothing


def is_unspaced(word: str) -> bool:
    return not word.isascii() and _IS_UNSPACED.match(word) is not None


def stems(text: str) -> list[str]:
    return [stem for chunk in text.split() for stem, _ in split_chunk(chunk)]
