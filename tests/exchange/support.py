import json
import zipfile

from memoryhub.exchange.importing import import_path
from memoryhub.memory import sections
from memoryhub.memory.models import RECALLED, Fact, Topic
from memoryhub.owners.scope import Actor

OPERATOR = Actor("command", "operator")


def bring(path, **options):
    return import_path(path, actor=OPERATOR, **options)


def memory(key):
    """An owner's recalled facts by topic title."""
    found = {topic.title: [] for topic in Topic.objects.filter(owner__key=key, gone="")}
    for fact in (
        Fact.objects.filter(owner__key=key, status__in=RECALLED).select_related("topic").order_by("id")
    ):
        found[fact.topic.title].append(fact.text)
    return found


def report(record):
    """The report's lines, each [place, cause] and perhaps the text."""
    return record.skipped + [line for each in record.owner_imports.all() for line in each.skipped]


def skipped(record):
    return {place: cause for place, cause, *_ in report(record)}


def stated(key):
    """An owner's recalled facts, each with its section."""
    rows = Fact.objects.filter(owner__key=key, status__in=RECALLED).order_by("id")
    return [sections.stated(fact.section, fact.text) for fact in rows]


def counts(record):
    (owner_import,) = record.owner_imports.all()
    return owner_import.stored, owner_import.duplicate, owner_import.held, owner_import.refused


def encoded(content):
    text = content if isinstance(content, str | bytes) else json.dumps(content, ensure_ascii=False)
    return text if isinstance(text, bytes) else text.encode()


def folder(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(encoded(content))
    return root


def archive(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in files.items():
            packed.writestr(name, encoded(content))
    return path


def contents(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}
