from deadpan.records import Notice, Post, Reject
from deadpan.streams.sources.sample import Sample


def test_the_sample_is_filled_in_and_has_a_streams_disorder():
    records = list(Sample(seed=0).records(range(5000)))
    posts = {record.id: record for record in records if isinstance(record, Post)}

    assert len(posts) == 5000
    assert {type(record) for record in records} == {Post, Notice, Reject}
    assert not any(mark in post.text for post in posts.values() for mark in "${|}~")
    replies = [post for post in posts.values() if post.parent_id in posts]
    assert any(posts[reply.parent_id].created > reply.created for reply in replies)
