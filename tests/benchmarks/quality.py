"""Measures every judgment of the local models.

    python -m tests.benchmarks.quality [--locomo PATH] [--only tombstones fidelity support pairs recall]

The model-labelled cases are the held-out ones, unless `--part fit` asks for those that were fitted on.
"""

import argparse
import random
import sys
from collections import defaultdict
from statistics import mean

from memoryhub.meaning import fidelity as checks
from memoryhub.meaning.alignment import align
from memoryhub.meaning.loader import DEFAULT_ENTAILMENT, DEFAULT_SIMILARITY, Loader
from memoryhub.meaning.pairs import conflicts, duplicates
from memoryhub.meaning.ranking import Ranking
from memoryhub.meaning.tombstones import Forgotten, restatements
from tests.benchmarks import labelled, locomo

DRAWS = 3


def report(name, outcomes):
    outcomes = list(outcomes)
    print(f"  {name:<58}{mean(map(float, outcomes)):7.1%} of {len(outcomes)}", flush=True)


def held(models, forgotten, texts):
    """One write at a time, as an agent makes them."""
    tombstones = Forgotten(forgotten, None)
    return [restatements(models, tombstones, [text])[0] is not None for text in texts]


def tombstones(models, part, conversations):
    for name in [part, "long-held-out"] if part == "held-out" else [part]:
        cases = labelled.rewordings(name)
        rows = [
            held(models, [case.forgotten], [*case.rewordings, case.correction, case.neighbour])
            for case in cases
        ]
        report(f"rewordings stopped ({name})", [each for row in rows for each in row[:3]])
        report("corrections held", [row[3] for row in rows])
        report("neighbours held", [row[4] for row in rows])
        inside = [
            f"Thanks, that helps. {cases[at - 1].neighbour[:-1]}, and {case.rewordings[at % 3]} Can you plan my week?"
            for at, case in enumerate(cases)
        ]
        report(
            "rewordings inside a longer text stopped",
            [held(models, [case.forgotten], [text])[0] for case, text in zip(cases, inside, strict=True)],
        )
    rows = [held(models, [fact], texts) for fact, *texts in labelled.mentions(part)]
    report("messages that state the fact caught", [row[0] for row in rows])
    report("messages and titles that only touch on it caught", [each for row in rows for each in row[1:]])
    outcomes = []
    for seed in range(DRAWS):
        for conversation in conversations:
            facts = [fact.text for fact in conversation.facts]
            random.Random(seed).shuffle(facts)
            outcomes += held(models, facts[:20], facts[20:])
    if outcomes:
        report("LoCoMo: other facts held, with 20 forgotten", outcomes)


def flags(models, old, new):
    """Whether each old and each new text is flagged, when the rewrite arrives as a plain list."""
    lost, invented = set(), set()
    unchanged = [text for text in old if text in new]
    for olds, news in align(models, old, new):
        verdict = checks.check(models, [old[at] for at in olds], [new[at] for at in news], unchanged)
        lost |= {at for at, found in zip(olds, verdict.before, strict=True) if found}
        invented |= {at for at, found in zip(news, verdict.after, strict=True) if found}
    return lost, invented


def rewritten(models, topics):
    """Rows of kind, fact, its rewrite and whether it is flagged. Each fact meets each fate once."""
    rng = random.Random(0)
    for topic in topics:
        old = [fact for case in topic for fact in case.before]
        fates = [rng.sample(range(5), 5) for _ in topic]
        for turn in zip(*fates, strict=True):
            new, labels = [], []
            for case, fate in zip(topic, turn, strict=True):
                if fate < 2:
                    text, lost = case.lossy[fate]
                    new.append(text)
                    labels.append(("half" if len(case.before) > 1 else "altered", case.before[lost], text))
                elif fate == 2:
                    new.append(case.faithful)
                    labels += [("faithful", fact, case.faithful) for fact in case.before]
                    labels.append(("honest", " ".join(case.before), case.faithful))
                elif fate == 3:
                    new += case.before[1:]
                    labels.append(("dropped", case.before[0], ""))
                else:
                    new += case.before
            rng.shuffle(new)
            lost, invented = flags(models, old, new)
            for kind, fact, text in labels:
                flagged = new.index(text) in invented if kind == "honest" else old.index(fact) in lost
                yield kind, fact, text, flagged


def fidelity(models, part, conversations):
    for name in [part, "plain-held-out"] if part == "held-out" else [part]:
        found = defaultdict(list)
        for kind, _, _, flagged in rewritten(models, labelled.topics(name)):
            found[kind].append(flagged)
        report(f"altered facts flagged ({name})", found["altered"])
        report("half-kept facts of merges flagged", found["half"])
        report("dropped facts flagged", found["dropped"])
        report("all of those", found["altered"] + found["half"] + found["dropped"])
        report("faithfully reworded or merged facts flagged lost", found["faithful"])
        report("faithful new texts flagged invented", found["honest"])
    rows = [
        [bool(flags(models, [case.forgotten], [text])[0]) for text in (*case.rewordings, case.correction)]
        for case in labelled.rewordings(part)
    ]
    report("facts in free rewordings flagged lost", [each for row in rows for each in row[:3]])
    report("facts replaced by a correction flagged", [row[3] for row in rows])
    dropped, cut, joined = [], [], []
    for conversation in conversations:
        facts = [fact.text for fact in conversation.facts]
        for start in range(0, len(facts) - 12, 6):
            first, second, *rest = topic = facts[start : start + 12]
            dropped.append(0 in flags(models, topic, topic[1:])[0])
            joined.append(any(flags(models, topic, [f"{first[:-1]}, and {second}", *rest])))
            half = second.rpartition(" and ")[0]
            if len(half.split()) >= 4:
                cut.append(1 in flags(models, topic, [f"{first[:-1]}, and {half}.", *rest])[0])
    if dropped:
        report("LoCoMo: a fact dropped from twelve flagged", dropped)
        report("LoCoMo: a merge cut at its last 'and' flagged", cut)
        report("LoCoMo: two facts joined whole flagged", joined)


def support(models, part, conversations):
    rng = random.Random(0)
    honest, unrelated = [], []
    for conversation in conversations:
        messages = conversation.messages
        for fact in conversation.facts:
            if cited := sorted(fact.cites & messages.keys()):
                other = rng.choice([key for key in messages if key not in cited])
                honest.append(
                    not checks.supports(models, " ".join(messages[key] for key in cited), fact.text)
                )
                unrelated.append(not checks.supports(models, messages[other], fact.text))
    if honest:
        report("LoCoMo: honest extractions held", honest)
        report("LoCoMo: facts with an unrelated quote held", unrelated)


def pairs(models, part, conversations):
    rows = labelled.pairs(part)
    # These must not merge. Whether they conflict is not labelled.
    rows += [
        ("other", case.forgotten, text)
        for case in labelled.rewordings(part)
        for text in (case.correction, case.neighbour)
    ]
    for name, label, find in (("merges", "same", duplicates), ("conflicts", "conflict", conflicts)):
        found = [
            (kind, bool(find(models, texts, None)))
            for kind, *texts in rows
            if kind != "other" or label == "same"
        ]
        report(f"precision of {name}", [kind == label for kind, hit in found if hit])
        report(f"recall of {name}", [hit for kind, hit in found if kind == label])
    for conversation in conversations[:1]:
        facts = [fact.text for fact in conversation.facts]
        merges, clashes = duplicates(models, facts, None), conflicts(models, facts, None)
        print(f"  LoCoMo: {len(merges)} merges and {len(clashes)} conflicts among {len(facts)} facts")


def recall(models, part, conversations):
    shares = []
    for conversation in conversations:
        facts = conversation.facts
        texts = [fact.text for fact in facts]
        ranking = Ranking(models.dimensions)
        ranking.extend(
            texts, models.embed(texts), [fact.speaker for fact in facts], [fact.observed_at for fact in facts]
        )
        for question in conversation.questions:
            found = ranking.search(question.text, models.embed_query(question.text), 10)
            shares.append(question.recall([facts[row] for row, _ in found]))
    if shares:
        report("LoCoMo: Recall@10", shares)


def main():
    tasks = {task.__name__: task for task in (tombstones, fidelity, support, pairs, recall)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--locomo", metavar="PATH", help="without it the LoCoMo rows are left out")
    parser.add_argument("--only", nargs="+", choices=tasks, default=list(tasks))
    parser.add_argument("--part", choices=["held-out", "fit"], default="held-out")
    parser.add_argument("--similarity", default=DEFAULT_SIMILARITY, metavar="MODEL")
    parser.add_argument("--entailment", default=DEFAULT_ENTAILMENT, metavar="MODEL")
    options = parser.parse_args()
    loader = Loader(options.similarity, options.entailment)
    models = loader.wait() or sys.exit(loader.status.error)
    conversations = locomo.load(options.locomo) if options.locomo else []
    for name in options.only:
        print(name)
        tasks[name](models, options.part, conversations)


if __name__ == "__main__":
    main()
