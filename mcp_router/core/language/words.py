"""Splitting text into words, and reducing words to the stems that the ranking compares."""

import re
import sys
import threading
from functools import lru_cache
from typing import Literal
from unicodedata import normalize

from mcp_router.common.memo import Memo
from mcp_router.core.language.related import related_words

Word = tuple[str, str]
"""A stem, and the word that it came from, in lower case."""

# Thai, Lao, Khmer, hiragana, Han and Hangul: no spaces, or particles joined to the word.
_PAIRED = "\u0e00-\u0eff\u1780-\u17ff\u3041-\u309f\u3400-\u9fff\uac00-\ud7af"
# Katakana spells loanwords by sound, so one or two of its characters mean nothing.
_KATAKANA = "\u30a1-\u30fa\u30fc"
_UNSPACED = _PAIRED + _KATAKANA
# `\w` leaves out the vowel signs of Hebrew, Arabic and the Indic scripts.
_VOWEL_SIGNS = "\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_RUN = re.compile(rf"([{_PAIRED}]+)|([{_KATAKANA}]+)|((?:[^\W_{_UNSPACED}]|[{_VOWEL_SIGNS}])+)")
_ASCII_RUN = re.compile("[A-Za-z0-9]+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# Matched against a word's pattern of cases: getURLs is "aaaAAAa", and splits as "aaa", "AAAa".
_CASE_PART = re.compile(r"A{2,}a(?!a)|A+(?!a)0*|A?[a0]+|A")
_ACCENTS = dict.fromkeys([*range(0x300, 0x370), *range(0x591, 0x5C8), *range(0x64B, 0x660)])
_STROKES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "œ": "oe", "æ": "ae"})
_PLAIN_LETTERS = _ACCENTS | _STROKES
_LONGEST_STEMMED = 40
_SHORTEST_PART = 3
_NORMALIZED_AT_ONCE = 256

if sys.version_info < (3, 15):
    from Stemmer import Stemmer

    _english, _russian = Stemmer("english", 0), Stemmer("russian", 0)
else:  # PyStemmer has no wheel here. These are the same algorithms, in Python.
    from snowballstemmer import stemmer

    _english, _russian = stemmer("english"), stemmer("russian")
_stemming = threading.Lock()  # a Snowball stemmer keeps state between calls


def _normalized(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Normalize in slices, since sorting a long run of combining marks takes quadratic time."""
    size = _NORMALIZED_AT_ONCE
    return "".join([normalize(form, text[at : at + size]) for at in range(0, len(text), size)])


def fold(text: str) -> str:
    """Drop case and accents."""
    if text.isascii():
        return text.lower()
    bare = _normalized("NFKD", text).casefold().translate(_PLAIN_LETTERS)
    return _normalized("NFC", bare)


def stem(word: str) -> str:
    """A word's Snowball stem, without case or accents. A very long word is only folded."""
    if len(word) > _LONGEST_STEMMED:
        return fold(word)
    with _stemming:
        if "\u0400" <= word[0] <= "\u04ff":  # Russian endings need their accents
            return fold(_russian.stemWord(word.lower()))
        return str(_english.stemWord(fold(word)))


def _case_of(character: str) -> str:
    if character.isupper():
        return "A"
    return "0" if character.isdigit() else "a"


def _split_case(run: str) -> list[str]:
    if run.islower() or run.isupper() or run[1:].islower():
        return [run]
    pattern = "".join(map(_case_of, run))
    parts = [run[part.start() : part.end()] for part in _CASE_PART.finditer(pattern)]
    if len(parts) != 2 or run[0].islower():
        return parts
    # GitHub is one word. PagerDuty, which the table lacks, may be typed as one or as two.
    return [run] if related_words().is_english(stem(run)) else [run, *parts]


def _split_run(run: str) -> tuple[Word, ...]:
    if run.isascii() and run.istitle() and run.isalpha():
        return _runs[run.lower()]
    return tuple([(stem(part), part.lower()) for part in _split_case(run)])


_runs = Memo(_split_run, capacity=50_000)


def split_chunk(chunk: str) -> tuple[Word, ...]:
    """The words in a text without spaces, with snake_case and camelCase split."""
    if chunk.isascii():
        return tuple([word for run in _ASCII_RUN.findall(chunk) for word in _runs[run]])
    found: list[Word] = []
    for paired, katakana, spaced in _RUN.findall(_normalized("NFKC", chunk)):
        if paired:  # characters and pairs in reading order, so that a word's n-grams are adjacent
            grams = [paired[at // 2 : (at + 3) // 2] for at in range(2 * len(paired) - 1)]
            found += [(gram, gram) for gram in grams]
        elif katakana:
            grams = [katakana[at : at + 3] for at in range(max(1, len(katakana) - 2))]
            found += [(gram, gram) for gram in grams]
        else:
            found += _runs[spaced]
    return tuple([word for word in found if word[0]])  # a lone accent folds to nothing


def split_compound(word: Word) -> tuple[Word, ...]:
    """The word, followed by any English words that are run together in it ("listwarehouses")."""
    written = word[1]
    is_plain = len(written) <= _LONGEST_STEMMED and written.isascii() and written.isalpha()
    if not is_plain or related_words().is_english(word[0]):
        return (word,)
    return (word, *((stem(part), part) for part in _parts(written)))


@lru_cache(maxsize=4096)
def _parts(letters: str) -> tuple[str, ...]:
    """The fewest English words that spell the letters, and of those the most even in length."""
    is_english = related_words().is_english
    if is_english(stem(letters)):
        return (letters,)
    splits = [
        (letters[:cut], *rest)
        for cut in range(_SHORTEST_PART, len(letters) - _SHORTEST_PART + 1)
        if is_english(stem(letters[:cut])) and (rest := _parts(letters[cut:]))
    ]
    return min(splits, key=lambda parts: (len(parts), -min(map(len, parts))), default=())


def is_unspaced(word: str) -> bool:
    """Whether the word is in a script that is indexed by n-grams, such as Chinese or Thai."""
    return not word.isascii() and _IS_UNSPACED.match(word) is not None


def stems(text: str) -> list[str]:
    """The stem of each word of a text, in order, stopwords included."""
    return [stem for chunk in text.split() for stem, _ in split_chunk(chunk)]
