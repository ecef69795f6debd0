import numpy as np

from deadpan.models.text.spans import WIDTH, Span, load_span_encoder


def marked(text):
    return Span(text.replace("[", "").replace("]", ""), text.index("["), text.index("]") - 1)


def test_a_word_is_nearer_to_its_meaning_in_context_than_to_its_spelling():
    job, gun, dismissed = (
        load_span_encoder()
        .read(
            marked(text)
            for text in (
                "My manager [fired] me for being late to work.",
                "The soldiers [fired] their rifles at the tower.",
                "The company [dismissed] him from his job.",
            )
        )
        .own
    )
    assert job @ dismissed > gun @ dismissed + 0.1


def test_vectors_do_not_depend_on_the_batch_nor_masked_ones_on_the_hidden_words():
    encoder, span = load_span_encoder(), marked("Grandad [passed away] last night.")
    together = encoder.read([marked("[a] b"), span, span.replaced("left")], masked=True)
    assert np.allclose(together.own[1:], encoder.read([span], masked=True).own, atol=1e-5)


def test_any_text_can_be_read():
    spans = [Span("", 0, 0), Span("\ud83d x", 0, 1), Span("猫" * 10**6, 5, 10**6)]
    assert np.isfinite(load_span_encoder().read(spans).own).all()
    assert load_span_encoder().read([]).sentence.shape == (0, WIDTH)
