"""Measures every judgment of the local models: python -m tests.benchmarks.quality --help

The model-labelled cases are the held-out ones, unless `--part tune` asks for those that were tuned on. Rows that
need other people's text are left out unless its path is given.
"""

import argparse
import random
import sys
from collections import defaultdict
from statistics import mean

from memoryhub.meaning import fidelity as checks
from memoryhub.meaning.alignment import align
from memoryhub.meaning.conflicts import conflicts
from memoryhub.meaning.loader import DEFAULT_ENTAILMENT, DEFAULT_SIMILARITY, Loader
from memoryhub.meaning.pairs import duplicates
from memoryhub.meaning.ranking import Ranking
from memoryhub.meaning.tombstones import Forgotten, restatements
from memoryhub.normalize import strip_full_stop
from tests.benchmarks import labelled, locomo, outside

DRAWS = 3


def report(name, outcomes):
    if outcomes := list(outcomes):
        print(f"  {name:<62}{mean(map(float, outcomes)):7.1%} of {len(outcomes)}", flush=True)


def report_by_language(name, rows):
    """Each row is a language and an outcome."""
    found = defaultdict(list)
    for language, outcome in rows:
        found[language].append(float(outcome))
    report(name, [outcome for outcomes in found.values() for outcome in outcomes])
    if found:
        print(
            "   ", ", ".join(f"{language} {100 * mean(outcomes):.0f}" for language, outcomes in found.items())
        )


def conversations(options):
    """The first three were tuned on."""
    every = locomo.load(options.locomo) if options.locomo else []
    return every[:3] if options.part == "tune" else every[3:]


def held(models, forgotten, texts, **how):
    """One write at a time, as an agent makes them."""
    tombstones = Forgotten(forgotten, None)
    return [restatements(models, tombstones, [text], **how)[0] is not None for text in texts]


def stopped(models, forgotten, text, **how):
    return held(models, [forgotten], [text], **how)[0]


def tombstones(models, options):
    cases = labelled.rewordings(options.part)
    report(
        "English rewordings stopped", (stopped(models, c.forgotten, t) for c in cases for t in c.rewordings)
    )
    report("English corrections held", (stopped(models, case.forgotten, case.correction) for case in cases))
    report("English neighbours held", (stopped(models, case.forgotten, case.neighbour) for case in cases))
    others = labelled.languages(options.part)
    for name, pairs in {
        "other languages: rewordings stopped": lambda case: [(case.fact, text) for text in case.rewordings],
        "translations stopped": lambda case: [(case.fact, case.english), (case.english, case.fact)],
        "corrections and neighbours held": lambda c: [(c.fact, c.correction), (c.fact, c.neighbour)],
    }.items():
        report_by_language(name, ((c.language, stopped(models, *pair)) for c in others for pair in pairs(c)))
    long = labelled.long_facts(options.part)
    report("long facts: rewordings stopped", (stopped(models, c.fact, t) for c in long for t in c.rewordings))
    report("translations stopped", (stopped(models, case.fact, case.translation) for case in long))
    report(
        "corrections and neighbours held",
        (stopped(models, c.fact, text) for c in long for text in (c.correction, c.neighbour)),
    )
    rows = [held(models, [fact], texts) for fact, *texts in labelled.parts(options.part)]
    report("restated parts stopped", [each for row in rows for each in row[:2]])
    report("facts that state no part held", [row[2] for row in rows])
    rows = [held(models, [fact], texts, said=True) for fact, *texts in labelled.mentions(options.part)]
    report("messages that state the fact caught", [row[0] for row in rows])
    report("messages that only touch on it caught", [each for row in rows for each in row[1:]])


def ordinary(models, options):
    def beside_twenty(texts, seed, most=None):
        texts = random.Random(seed).sample(texts, len(texts))
        return held(models, texts[:20], texts[20:][:most])

    owners = [[fact.text for fact in conversation.facts] for conversation in conversations(options)]
    outcomes = [each for texts in owners for seed in range(DRAWS) for each in beside_twenty(texts, seed)]
    report("LoCoMo: other facts held beside 20 tombstones", outcomes)
    memories = outside.memories(options.memories) if options.memories else []
    owners = [list(dict.fromkeys(text for group in groups for text in group)) for groups in memories]
    report("agent memories: the same", [each for texts in owners for each in beside_twenty(texts, 0, 60)])


def sentence_pairs(models, options):
    languages = outside.stsb(options.stsb, options.part) if options.stsb else {}
    same, apart = [], []
    for at, (language, rows) in enumerate(languages.items()):
        # The languages translate the same pairs, so each takes its own share of them.
        equivalent, related = outside.equivalent(rows), outside.related(rows)[at::20]
        if language != "en":
            equivalent = equivalent[at % 5 :: 5]
        else:
            related = outside.related(rows)[::8]
        same += [(language, stopped(models, *pair)) for pair in equivalent]
        apart += [(language, stopped(models, *pair)) for pair in related]
    report_by_language("STS benchmark: equivalent sentences stopped", same)
    report("of those, not in English", [outcome for language, outcome in same if language != "en"])
    report_by_language("STS benchmark: related sentences held", apart)
    translated = []
    for language, rows in (outside.tatoeba(options.tatoeba, options.part) if options.tatoeba else {}).items():
        both_ways = rows[0:120:12] + [pair[::-1] for pair in rows[6:120:12]]
        translated += [(language, stopped(models, *pair)) for pair in both_ways]
    report_by_language("Tatoeba: translations stopped", translated)
    neighbours = [
        (language, outcome)
        for language, people in personas(options).items()
        for first, *rest in people[:50]
        for outcome in held(models, [first], rest)
    ]
    report_by_language("XPersona: a person's other facts held", neighbours)


def rewrite_pairs(models, options):
    faithful, lossy = outside.sick(options.sick, options.part) if options.sick else ([], [])
    report("SICK: losses flagged", (is_lost(models, fact, rewrite) for rewrite, fact in lossy))
    report("SICK: faithful flagged", (is_lost(models, fact, rewrite) for rewrite, fact in faithful))


def personas(options):
    return outside.personas(options.personas, options.part) if options.personas else {}


def is_lost(models, fact, rewrite):
    return bool(checks.check(models, [fact], [rewrite], []).before[0])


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


def fidelity(models, options):
    found = defaultdict(list)
    for kind, _, _, flagged in rewritten(models, labelled.topics(options.part)):
        found[kind].append(flagged)
    report(
        "altered, half-kept and dropped facts flagged", found["altered"] + found["half"] + found["dropped"]
    )
    report("of those, altered", found["altered"])
    report("faithfully reworded or merged facts flagged lost", found["faithful"])
    report("faithful new texts flagged invented", found["honest"])
    cases = labelled.languages(options.part)
    losses = ((c.language, is_lost(models, c.fact, t)) for c in cases for t in (c.correction, c.neighbour))
    report_by_language("other languages: losses flagged", losses)
    report_by_language(
        "faithful flagged", ((c.language, is_lost(models, c.fact, c.rewordings[0])) for c in cases)
    )
    dropped, cut, joined = [], [], []
    for conversation in conversations(options):
        facts = [fact.text for fact in conversation.facts]
        for start in range(0, len(facts) - 12, 6):
            first, second, *rest = topic = facts[start : start + 12]
            dropped.append(0 in flags(models, topic, topic[1:])[0])
            joined.append(any(flags(models, topic, [f"{first[:-1]}, and {second}", *rest])))
            half = second.rpartition(" and ")[0]
            if len(half.split()) >= 4:
                cut.append(1 in flags(models, topic, [f"{first[:-1]}, and {half}.", *rest])[0])
    report("LoCoMo: a fact dropped from twelve flagged", dropped)
    report("LoCoMo: a merge cut at its last 'and' flagged", cut)
    report("LoCoMo: two facts joined whole flagged", joined)


def support(models, options):
    def is_held(quote, fact):
        return checks.supports(models, quote, fact) is False

    quotes = [quote for conversation in conversations(options) for quote in conversation.quotes()]
    report("LoCoMo: honest extractions held", (is_held(quote.cited, quote.fact) for quote in quotes))
    report("LoCoMo: facts with an unrelated quote held", (is_held(q.unrelated, q.fact) for q in quotes))
    cases = labelled.languages(options.part)
    report_by_language(
        "other languages: honest extractions held", ((c.language, is_held(c.quote, c.fact)) for c in cases)
    )
    report("false ones held", (is_held(c.quote, text) for c in cases for text in (c.correction, c.neighbour)))


def pairs(models, options):
    cases = labelled.languages(options.part)
    rows = labelled.pairs(options.part) + [("same", case.fact, case.rewordings[0]) for case in cases]
    rows += [("conflict", case.fact, case.correction) for case in cases]
    rows += [("apart", case.fact, case.neighbour) for case in cases]
    for name, label, find in (("merges", "same", duplicates), ("conflicts", "conflict", conflicts)):
        found = [(kind, bool(find(models, texts, None))) for kind, *texts in rows]
        report(f"precision of {name}", [kind == label for kind, hit in found if hit])
        report(f"recall of {name}", [hit for kind, hit in found if kind == label])


def suggestions(models, options):
    """Prints every conflict in real memories. No label says which are right, so they must be read."""
    memories = list(outside.memories(options.memories)) if options.memories else []
    groups = [group for memory in memories for group in memory]
    clashes = [(texts[a], texts[b]) for texts in groups for a, b in conflicts(models, texts, None)]
    print(f"  {len(clashes)} conflicts among {sum(map(len, groups))} facts of {len(memories)} memories")
    for first, second in clashes:
        print(f"    {first!r} against {second!r}")


def merges(models, options):
    """Prints every unflagged merge of real facts, to be read.

    A topic seldom repeats itself, so a whole memory is pooled, and so are the personas of a language.
    """
    owners = outside.pooled_personas(options.personas, options.part) if options.personas else []
    for memory in outside.memories(options.memories) if options.memories else []:
        owners.append([text for group in memory for text in group])
    for pooled in owners:
        texts = with_a_near_one(models, list(dict.fromkeys(pooled)))
        for merge in duplicates(models, texts, None):
            for at in merge.drop:
                is_copy = strip_full_stop(texts[at]) == strip_full_stop(texts[merge.keep])
                if not (is_copy or is_flagged_merge(models, texts[merge.keep], texts[at])):
                    print(f"    drops {texts[at]!r}, keeps {texts[merge.keep]!r}", flush=True)


def is_flagged_merge(models, keep, drop):
    return any(checks.check(models, [keep, drop], [keep], []).before)


def with_a_near_one(models, texts):
    """The short texts with a cosine of 0.7 or more to another. Judging the rest would take most of the time."""
    texts = [text for text in texts if len(text) <= 200]
    vectors = models.embed(texts)
    return [text for text, row in zip(texts, vectors @ vectors.T, strict=True) if (row >= 0.7).sum() > 1]


def ranked(models, texts, questions, titles=None, dates=None):
    ranking = Ranking(models.dimensions)
    ranking.extend(texts, models.embed(texts), titles or [""] * len(texts), dates or [None] * len(texts))
    for question, vector in zip(questions, models.embed(questions), strict=True):
        yield [row for row, _ in ranking.search(question, vector, 10)]


def recall(models, options):
    shares = []
    for conversation in conversations(options):
        facts, questions = conversation.facts, conversation.questions
        texts, titles, dates = zip(
            *((fact.text, fact.speaker, fact.observed_at) for fact in facts), strict=True
        )
        found = ranked(models, texts, [question.text for question in questions], titles, dates)
        shares += [
            each.recall([facts[row] for row in rows]) for each, rows in zip(questions, found, strict=True)
        ]
    report("LoCoMo: Recall@10", shares)
    by_language, firsts = defaultdict(list), []
    for case in labelled.languages(options.part):
        by_language[case.language].append(case)
    for language, cases in by_language.items():
        found = ranked(models, [case.fact for case in cases], [case.question for case in cases])
        firsts += [(language, rows[0] == at) for at, rows in enumerate(found)]
    report_by_language("other languages: right fact first", firsts)
    firsts = []
    for language, articles in (outside.xquad(options.xquad, options.part) if options.xquad else {}).items():
        for texts, questions in articles:
            found = ranked(models, texts, [question for question, _ in questions])
            firsts += [(language, rows[0] == at) for (_, at), rows in zip(questions, found, strict=True)]
    report_by_language("XQuAD: right sentence of an article first", firsts)


TASKS = {
    task.__name__: task
    for task in (
        tombstones,
        ordinary,
        sentence_pairs,
        fidelity,
        rewrite_pairs,
        support,
        pairs,
        suggestions,
        merges,
        recall,
    )
}


def arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    outside.arguments(parser)
    parser.add_argument("--only", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--part", choices=["held-out", "tune"], default="held-out")
    parser.add_argument("--similarity", default=DEFAULT_SIMILARITY, metavar="MODEL")
    parser.add_argument("--entailment", default=DEFAULT_ENTAILMENT, metavar="MODEL")
    return parser.parse_args()


if __name__ == "__main__":
    options = arguments()
    loader = Loader(options.similarity, options.entailment)
    models = loader.wait() or sys.exit(loader.status.error)
    for name in options.only:
        print(name)
        TASKS[name](models, options)
