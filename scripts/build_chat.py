"""Fit the table that `mcp_router/core/language/chat.py` reads. It needs scikit-learn.

    python scripts/build_chat.py

Each line in `scripts/messages` is a label and a message, with \\n for a line break. The label is
`none` if the message needs no tool, `follow` if it needs one and refers to the conversation, and
otherwise `new`. The messages are model-written and model-labelled, without sight of any labelled
query. The accuracy that is printed is on files that the fit has not seen.
"""

from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score

from mcp_router.core.language import chat
from mcp_router.core.language.sentences import read_message

MESSAGES = Path(__file__).parent / "messages"
LEAST_MESSAGES = 2  # that have a cue, for it to be kept
LEAST_WEIGHT = 0.1
INVERSE_PENALTY = 8.0


def read():
    for file in sorted(MESSAGES.glob("*.txt")):
        for line in file.read_text(encoding="utf-8").splitlines():
            label, text = line.split(" ", 1)
            yield file.name, label, chat.cues_of(read_message(text.replace("\\n", "\n")))


def fit(name, rows, answers, files):
    model = LogisticRegression(C=INVERSE_PENALTY, class_weight="balanced", max_iter=2_000)
    accuracy = cross_val_score(model, rows, answers, groups=files, cv=GroupKFold(5)).mean()
    print(f"{name}: {accuracy:.1%} right, of {len(answers):,} messages")
    model.fit(rows, answers)
    return [*model.intercept_, *model.coef_[0]]


def main():
    files, labels, messages = zip(*read(), strict=True)
    files, labels = np.array(files), np.array(labels)
    counts = Counter(cue for cues in messages for cue in cues)
    vectorizer = DictVectorizer()
    rows = vectorizer.fit_transform(
        {cue: chat.cue_value(len(cues)) for cue in cues if counts[cue] >= LEAST_MESSAGES}
        for cues in messages
    )
    wanting = labels != "none"
    wants = fit("wants", rows, wanting, files)
    follows = fit("follows", rows[wanting], labels[wanting] == "follow", files[wanting])
    lines = []
    for cue, *weights in zip([chat.BIAS, *vectorizer.feature_names_], wants, follows, strict=True):
        if cue == chat.BIAS or max(map(abs, weights)) >= LEAST_WEIGHT:
            lines.append("{}\t{:z.2f}\t{:z.2f}\n".format(cue, *weights))
    chat.PATH.write_text("".join(lines), encoding="utf-8")
    print(f"{len(lines):,} cues in {chat.PATH.name}")


if __name__ == "__main__":
    main()
