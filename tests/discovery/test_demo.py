from deadpan.lexicon_updater.discovery.search import discover
from deadpan.lexicon_updater.records import Document
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.records import Post
from deadpan.settings.discovery import Search
from deadpan.streams.sources.sample import Sample

COINAGES = {"sunset", "unbadg", "deskill", "despawn", "magpi", "seagull", "pinocchio", "storytim"}
ALSO_RIGHT = {"offboard", "flatlin", "logged off", "rightsiz", "walked off"}


def test_the_demos_queue_holds_its_coinages_at_the_default_threshold():
    posts = {each.id: each for each in Sample(1).records(range(3000)) if isinstance(each, Post)}
    documents = [Document(p.id, p.text, p.author, p.thread_id) for p in posts.values()]
    found = discover(documents, Lexicon.builtin())
    queued = [each.phrase for each in found if each.score >= Search().queue_above]
    right = [phrase for phrase in queued if any(stem in phrase for stem in COINAGES | ALSO_RIGHT)]
    assert len(right) >= max(3, 0.7 * len(queued))
