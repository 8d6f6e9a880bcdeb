"""Fit the tables that `chat.py` and `intent.py` in `mcp_router/core/language` read.

    pip install scikit-learn
    python scripts/build_tables.py

Each line in `scripts/messages` and `scripts/intents` is a label and a message, with \\n for a line
break. In `messages`, the label is `none` if the message needs no tool, `follow` if it needs one and
refers to the conversation, and otherwise `new`. In `intents`, it is `read` or `change`: the first
thing that an assistant would do. All are model-written and model-labelled, without sight of any
labelled query. The intent table also learns from the phrasebook's examples, each labelled by its
tool's verb. The accuracy that is printed is on files that the fit has not seen.
"""

from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

from mcp_router import ToolProfile
from mcp_router.core.language import chat, intent
from mcp_router.core.language.sentences import read_message
from mcp_router.core.phrasebook.pages import pages
from mcp_router.core.ranking.jobs import Effect, job_of

HERE = Path(__file__).parent
# The phrasebook has far more examples, but their labels are rougher and their wording is plainer.
PHRASEBOOK_WEIGHT = 0.15


def labelled(folder):
    """Each message of a folder, with its file's name and its label."""
    for file in sorted((HERE / folder).glob("*.txt")):
        for line in file.read_text(encoding="utf-8").splitlines():
            label, text = line.split(" ", 1)
            yield file.name, label, read_message(text.replace("\\n", "\n"))


def phrasebook_examples():
    """Each example of a tool whose name says whether it reads, in the same form."""
    for page in pages():
        for name in page.tools:
            effect = job_of(ToolProfile(id=name), (), ()).effect
            if effect is not Effect.UNKNOWN:
                label = "read" if effect is Effect.READS else "change"
                yield from ((page.name, label, read_message(each)) for each in page.examples(name))


def as_rows(messages, least):
    """A matrix of the cues that at least so many messages have, and its columns' names."""
    counts = Counter(cue for cues in messages for cue in cues)
    common = [{cue: cues[cue] for cue in cues if counts[cue] >= least} for cues in messages]
    vectorizer = DictVectorizer()
    return vectorizer.fit_transform(common), vectorizer.feature_names_


def fit(name, model, rows, answers, files, weights):
    """Fit the model, and print how often it is right on the messages of full weight."""
    options = {"groups": files, "cv": GroupKFold(5), "params": {"sample_weight": weights}}
    is_right = (cross_val_predict(model, rows, answers, **options) == answers)[weights == 1]
    print(f"{name}: {is_right.mean():.1%} right, of {len(is_right):,} messages")
    model.fit(rows, answers, sample_weight=weights)
    return [*np.ravel(model.intercept_), *model.coef_[0]]


def write(path, cues, *columns):
    """Write a line for each cue that has a weight worth keeping."""
    lines = []
    for cue, *weights in zip(cues, *columns, strict=True):
        if cue == chat.BIAS or max(map(abs, weights)) >= 0.1:
            lines.append("\t".join([cue, *(f"{weight:z.2f}" for weight in weights)]) + "\n")
    path.write_text("".join(lines), encoding="utf-8")
    print(f"{len(lines):,} cues in {path.name}")


def build_chat():
    files, labels, messages = zip(*labelled("messages"), strict=True)
    files, labels, weights = np.array(files), np.array(labels), np.ones(len(labels))
    cues = [chat.cues_of(message) for message in messages]
    rows, names = as_rows(
        [dict.fromkeys(each, chat.cue_value(len(each))) for each in cues], least=2
    )
    model = LogisticRegression(C=8.0, class_weight="balanced", max_iter=2_000)
    wanting = labels != "none"
    wants = fit("wants", model, rows, wanting, files, weights)
    following = labels[wanting] == "follow"
    follows = fit("follows", model, rows[wanting], following, files[wanting], weights[wanting])
    write(chat.PATH, [chat.BIAS, *names], wants, follows)


def build_intent():
    written, examples = list(labelled("intents")), list(phrasebook_examples())
    files, labels, messages = zip(*written, *examples, strict=True)
    weights = np.array([1.0] * len(written) + [PHRASEBOOK_WEIGHT] * len(examples))
    rows, names = as_rows([intent.intent_cues(message.chunks) for message in messages], least=3)
    # With no intercept, wording that the table has never seen leans neither way.
    model = LogisticRegression(C=4.0, fit_intercept=False, max_iter=2_000)
    _, *changes = fit("changes", model, rows, np.array(labels) == "change", files, weights)
    write(intent.PATH, names, changes)


if __name__ == "__main__":
    build_chat()
    build_intent()
