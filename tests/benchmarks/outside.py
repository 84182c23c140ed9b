"""Reads other people's text for the quality benchmark. None of it is part of this project."""

import csv
import json
import os
from collections import defaultdict
from pathlib import Path

from memoryhub.meaning.scripts import sentences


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


def stsb(folder):
    """By language, rows of two sentences and people's score of their likeness, from 0 to 5.

    The folder is `data` of github.com/PhilipMay/stsb-multi-mt, a machine translation of the STS benchmark.
    """
    found = {}
    for path in sorted(Path(folder).glob("stsb-*-test.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            found[path.name.split("-")[1]] = [(a, b, float(score)) for a, b, score in csv.reader(file)]
    return found


def sick(path):
    """Rows of a premise, a hypothesis, their relatedness from 1 to 5, and whether people saw entailment."""
    with Path(path).open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:]
    return [(a, b, float(score), label == "ENTAILMENT") for _, a, b, score, label in rows]


def xquad(folder, articles=10):
    """By language, for each article: its sentences, and questions with the position of the one that answers.

    The folder is github.com/google-deepmind/xquad.
    """
    return {
        path.name.split(".")[1]: [_article(each) for each in json.loads(path.read_bytes())["data"][:articles]]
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
