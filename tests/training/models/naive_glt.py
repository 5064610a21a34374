"""GLT as its equations are written: one question, span, split and object at a time."""

import math

import torch
from torch.nn import functional as F

DROPPED = {"?", "!", "the", "there", "is", "a", "as", "of", "are", "other", "on", "that"}


def naive_logits(model, vocabulary, words, features, boxes):
    """Logits for one unpadded question. `words` are strings."""
    objects = encode_objects(model.objects, features, boxes)
    denotation = None
    for sentence in read_sentences(words):
        ids = [vocabulary.index(word) for word in sentence]
        vector, denotation = parse(model, encode_words(model.words, ids), objects, denotation)
    hidden = model.answer_hidden(torch.cat([denotation @ objects, vector]))
    return model.answer_output(torch.tanh(hidden))


def read_sentences(words):
    cut = words.index(";") if ";" in words else len(words)
    sentences = [
        [words[i] for i in places if words[i] not in DROPPED][:30]
        for places in (range(cut), range(cut + 1, len(words)))
    ]
    return [sentence for sentence in sentences if sentence] or [["[MASK]"]]


def encode_words(encoder, ids):
    vectors = encoder.norm(encoder.embedding.weight[ids])
    return vectors if encoder.bilstm is None else encoder.bilstm(vectors)[0]


def encode_objects(encoder, features, boxes):
    x1, y1, x2, y2 = boxes.T
    positions = torch.stack([x1, y1, x2, y2, x2 - x1, y2 - y1], dim=1)
    x = encoder.input_norm(encoder.feature(features) + encoder.position(positions))
    attention = encoder.attention
    keys, values = attention.key_value(x).chunk(2, dim=1)
    weights = (attention.query(x) @ keys.T / math.sqrt(x.shape[1])).softmax(1)
    x = attention.norm(x + attention.output(weights @ values))
    return encoder.output_norm(x + encoder.output(F.gelu(encoder.hidden(x))))


def parse(model, vectors, objects, antecedent):
    count, width = vectors.shape
    h, d = {}, {}
    for i, vector in enumerate(vectors):
        denotation = (objects @ model.word_query(vector) / width**0.5 + model.word_bias).sigmoid()
        if antecedent is not None:
            g = model.coreference(vector).softmax(0)
            denotation = g[0] * denotation + g[1] * antecedent
        h[i, i + 1], d[i, i + 1] = vector, denotation

    layers = model.chart.composition
    for length in range(2, count + 1):
        for start in range(count - length + 1):
            end = start + length
            cuts = range(start + 1, end)
            t = torch.stack([compose(layers, h[start, k], h[k, end], length) for k in cuts])
            p = layers.split_score(t)[:, 0].softmax(0)
            h[start, end] = layers.span_norms[length - 2](p @ t)
            left = p @ torch.stack([d[start, k] for k in cuts])
            right = p @ torch.stack([d[k, end] for k in cuts])
            d[start, end] = ground(model.chart.grounding, h[start, end], left, right, objects)
    return h[0, count], d[0, count]


def compose(layers, left, right, length):
    a = torch.cat([layers.left_score(left), layers.right_score(right)]).softmax(0)
    c = a[0] * layers.left(left) + a[1] * layers.right(right)
    return layers.split_norms[length - 2](c + F.gelu(layers.feed_forward(c)))


def ground(layers, h, left, right, objects):
    s = layers.skip_choice(h).softmax(0)
    outputs = [
        s[0] * left + s[1] * right,
        torch.minimum(left, right),
        torch.maximum(left, right),
        relate(layers.visual, h, left, right, objects),
    ]
    return layers.module_choice(h).softmax(0) @ torch.stack(outputs)


def relate(layers, h, left, right, objects):
    m = layers.span(h)
    e0, e1, f0, f1 = layers.membership.weight
    r = layers.referent_output(F.gelu(layers.referent_hidden(m + right @ objects)))
    scores = objects.new_zeros(len(objects))
    for o, (v, in_left, in_right) in enumerate(zip(objects, left, right, strict=True)):
        x = v + m + in_right * e0 + (1 - in_right) * e1 + in_left * f0 + (1 - in_left) * f1
        scores[o] = layers.candidate_output(F.gelu(layers.candidate_hidden(x))) @ r
    return scores.sigmoid()
