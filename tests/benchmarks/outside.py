"""Reads other people's text for the quality benchmark. None of it is part of this project."""

import csv
import json
import os
from collections import defaultdict
from pathlib import Path

from memoryhub.meaning.scripts import sentences

TATOEBA = (
    "ara ces cmn deu ell fin fra heb hin hun ind ita jpn kor nld pol por rus spa swe tha tur ukr vie".split()
)


def arguments(parser):
    parser.add_argument("--locomo", metavar="FILE")
    parser.add_argument("--memories", metavar="FOLDER", help="with a subfolder for each agent's memory")
    for name in ("stsb", "sick", "tatoeba", "personas", "xquad"):
        parser.add_argument(f"--{name}", metavar="FOLDER")


def memories(folder):
    """For each subfolder, as an import reads it: its groups of facts that share a topic and a section."""
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
    import django

    django.setup()
    from memoryhub.exchange import files, formats
    from memoryhub.memory.write import NewFact

    for memory in sorted(Path(folder).iterdir()):
        groups = defaultdict(dict)
        with files.opened(memory) as tree:
            for _, item in (found for each in formats.recognise(tree) for found in each.items()):
                if isinstance(item, NewFact):
                    groups[item.topic, *item.section][item.text] = None
        yield [list(texts) for texts in groups.values()]


def stsb(folder, part):
    """By language, rows of two sentences and people's score of their likeness, from 0 to 5.

    The folder is `data` of github.com/PhilipMay/stsb-multi-mt, a machine translation of the STS benchmark.
    """
    # Nothing was tuned on the part that the benchmark calls "train".
    name = {"tune": "dev", "held-out": "train"}[part]
    found = {}
    for path in sorted(Path(folder).glob(f"stsb-*-{name}.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            found[path.name.split("-")[1]] = [(a, b, float(score)) for a, b, score in csv.reader(file)]
    return found


def equivalent(rows):
    """The STS pairs that nearly everyone called completely equivalent."""
    return [(a, b) for a, b, score in rows if score >= 4.8 and a != b]


def related(rows):
    """The STS pairs that people called not equivalent, though on one topic or with details in common."""
    return [(a, b) for a, b, score in rows if 1 <= score <= 2.5]


def sick(folder, part):
    """Pairs of a rewrite and a fact: those that people found faithful, and those that lose something.

    A faithful one entails the fact, with a relatedness above 4.5. A lossy one does not, and has at least 3.
    """
    name, some = {
        "tune": ("SICK_train.txt", slice(0, None, 3)),
        "held-out": ("SICK_test_annotated.txt", slice(3, None, 6)),
    }[part]
    with Path(folder, name).open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:][some]
    faithful = [(a, b) for _, a, b, score, label in rows if label == "ENTAILMENT" and float(score) > 4.5]
    lossy = [(a, b) for _, a, b, score, label in rows if label != "ENTAILMENT" and float(score) >= 3]
    return faithful, lossy


def tatoeba(folder, part, languages=TATOEBA):
    """By language, English statements of four words or more, each with a person's translation.

    The folder is `data/tatoeba/v1` of github.com/facebookresearch/LASER. The first half of each file is tuned on.
    """
    found = {}
    for language in languages:
        files = (Path(folder, f"tatoeba.{language}-eng.{side}") for side in ("eng", language))
        rows = list(zip(*(file.read_text(encoding="utf-8").splitlines() for file in files), strict=True))
        half = {"tune": rows[: len(rows) // 2], "held-out": rows[len(rows) // 2 :]}[part]
        found[language] = [(a, b) for a, b in half if len(a.split()) >= 4 and a.endswith(".")]
    return found


def personas(folder, part):
    """By language, people's descriptions of invented persons, each a few facts that differ from each other.

    The folder is `dataset` of github.com/HLTCHKUST/Xpersona. Only English has a part to tune on.
    """
    pattern = {"tune": "En_persona_valid.json", "held-out": "*_test*.json"}[part]
    found = {}
    for path in sorted(Path(folder).glob(pattern)):
        seen, kept = set(), []
        # Each person comes up in many dialogues, with small changes.
        for dialogue in json.loads(path.read_bytes()):
            if seen.isdisjoint(dialogue["persona"]):
                kept.append(dialogue["persona"])
            seen.update(dialogue["persona"])
        found[path.name[:2].lower()] = kept
    return found


def pooled_personas(folder, part):
    """For each language, the facts of many persons. Merges were tuned on the test parts and 400 English persons."""
    tuned = personas(folder, "held-out") | {"en": personas(folder, "tune")["en"][:400]}
    pools = [[fact for person in people for fact in person] for people in tuned.values()]
    if part == "tune":
        return pools
    seen = {fact for pool in pools for fact in pool}
    files = (json.loads(path.read_bytes()) for path in sorted(Path(folder).glob("*_valid*.json")))
    return [[fact for each in file for fact in each["persona"] if fact not in seen] for file in files]


def xquad(folder, part):
    """By language, for each article: its sentences, and questions with the position of the one that answers.

    The folder is github.com/google-deepmind/xquad.
    """
    articles = {"tune": slice(10), "held-out": slice(10, 20)}[part]
    return {
        path.name.split(".")[1]: [_article(each) for each in json.loads(path.read_bytes())["data"][articles]]
        for path in sorted(Path(folder).glob("xquad.*.json"))
    }


def _article(article):
    texts, questions = [], []
    for paragraph in article["paragraphs"]:
        end = 0
        for sentence in sentences(paragraph["context"]):
            start = paragraph["context"].index(sentence, end)
            end = start + len(sentence)
            answered = (
                each for each in paragraph["qas"] if start <= each["answers"][0]["answer_start"] < end
            )
            questions += [(each["question"], len(texts)) for each in answered]
            texts.append(sentence)
    return texts, questions
