import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from primtrain.data.vocabulary import PAD, SPECIAL_TOKENS
from primtrain.models import ModelConfig
from primtrain.models.presets import PRESETS
from training.models.naive_glt import DROPPED, naive_logits

CONTENT = ["ball", "big", "color", "cube", "it", "left", "red", "what"]
VOCABULARY = [*SPECIAL_TOKENS, ";", *sorted(DROPPED), *CONTENT]
FEATURES, ANSWERS = 5, 4

# Each is a question and its number of regions.
MIXED = [
    ("what color is the big cube left of the red ball ?", 4),
    ("there is a red [MASK] ; what color is it ?", 2),
    ("cube ?", 3),
    ("is [MASK] [MASK] red ?", 1),
    ("ball ; big ; it left", 5),
    ("red ball left ; it", 3),
    ("is there a ?", 2),
    ("there is ; red cube", 2),
    ("big ball ; ?", 3),
]


def make_model(bilstm=False, scrambled=True, width=6, dropout=0.25):
    torch.manual_seed(0)
    config = ModelConfig(
        name="glt",
        vocabulary=VOCABULARY,
        vocabulary_size=len(VOCABULARY),
        answers=list(map(str, range(ANSWERS))),
        feature_dim=FEATURES,
        width=width,
        dropout=dropout,
        max_tokens=30,
        lstm_layers=int(bilstm),
    )
    model = PRESETS[config.name].model_class(config).double().eval()
    # Fresh weights make every choice uniform and every length's norm alike, which hides faults.
    for name, parameter in model.named_parameters() if scrambled else ():
        is_gain = "norm" in name and name.endswith("weight")
        nn.init.normal_(parameter, mean=float(is_gain), std=0.4)
    return model


def make_item(question, regions=3):
    """Words, features and boxes. The image depends on `regions` alone."""
    generator = torch.Generator().manual_seed(regions)
    return (
        question.split(),
        torch.randn(regions, FEATURES, generator=generator).double(),
        torch.rand(regions, 4, generator=generator).double(),
    )


def collate(items):
    texts, features, boxes = zip(*items, strict=True)
    ids = [torch.tensor(list(map(VOCABULARY.index, text)), dtype=torch.long) for text in texts]
    # Padding holds the worst values that it could.
    return (
        pad_sequence(ids, batch_first=True, padding_value=PAD),
        pad_sequence(features, batch_first=True, padding_value=torch.nan),
        torch.tensor(list(map(len, features))),
        pad_sequence(boxes, batch_first=True, padding_value=torch.nan),
    )


def answer(model, question, regions=3):
    return model(*collate([make_item(question, regions)]))[0]


def assert_same(actual, expected):
    assert_close(actual, expected, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("bilstm", [False, True])
def test_logits_and_gradients_equal_the_naive_version(bilstm):
    model = make_model(bilstm)
    items = [make_item(*case) for case in MIXED]
    logits = model(*collate(items))
    expected = torch.stack([naive_logits(model, VOCABULARY, *item) for item in items])
    assert_same(logits, expected)

    def gradients(outputs):
        loss = F.cross_entropy(outputs, torch.arange(len(items)) % ANSWERS)
        parameters = dict(model.named_parameters())
        return torch.autograd.grad(loss, parameters, materialize_grads=True)

    actual = gradients(logits)
    assert_same(dict(actual), dict(gradients(expected)))
    # The comparison reaches every matrix, by a margin far above its tolerance.
    assert [name for name, g in actual.items() if g.ndim == 2 and g.abs().max() < 1e-6] == []


@pytest.mark.parametrize("bilstm", [False, True])
def test_a_question_is_answered_alike_in_any_batch(bilstm):
    model = make_model(bilstm)
    alone = torch.stack([answer(model, *case) for case in MIXED])
    items = [make_item(*case) for case in MIXED]
    assert_same(model(*collate(items)), alone)
    assert_same(model(*collate(items[::-1])), alone.flip(0))


def test_the_order_of_regions_is_immaterial():
    model, items = make_model(), [make_item(*case) for case in MIXED]
    turned = [(words, features.roll(1, 0), boxes.roll(1, 0)) for words, features, boxes in items]
    assert_same(model(*collate(turned)), model(*collate(items)))


@pytest.mark.parametrize(
    ("question", "reading"),
    [
        ("is there a red cube on the ball ?", "red cube ball"),
        ("there is ; red cube", "red cube"),
        ("red cube ; is that ?", "red cube"),
        ("is there a ?", "[MASK]"),
        (";", "[MASK]"),
        ("", "[MASK]"),
    ],
)
def test_questions_that_read_the_same(question, reading):
    model = make_model(bilstm=True)
    assert_same(answer(model, question), answer(model, reading))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("red cube", "red [MASK]"),
        ("red cube", "cube red"),
        ("red [MASK] ball", "red ball"),
        ("red cube ; it big", "red cube it big"),
        ("red cube ; it big", "red ball ; it big"),
        ("cube", "ball"),
    ],
)
def test_questions_that_read_differently(one, other):
    model = make_model()
    assert (answer(model, one) - answer(model, other)).abs().max() > 1e-4


@torch.no_grad()
def test_each_sentence_is_cut_to_thirty_words_after_stop_words_go():
    model = make_model()
    thirty = " the ".join((CONTENT * 4)[:30])
    assert_same(answer(model, f"{thirty} red cube"), answer(model, thirty))
    assert_same(
        answer(model, f"{thirty} red ; {thirty} big"), answer(model, f"{thirty} ; {thirty}")
    )
    item = make_item(f"red ; {thirty} cube", regions=2)
    assert_same(model(*collate([item]))[0], naive_logits(model, VOCABULARY, *item))


def test_a_masked_region_keeps_its_slot_and_box():
    model = make_model()
    words, features, counts, boxes = collate([make_item("red cube")])
    features[0, 1] = 0
    moved = boxes.clone()
    moved[0, 1] /= 2
    change = model(words, features, counts, moved) - model(words, features, counts, boxes)
    assert change.abs().max() > 1e-4


def test_an_image_without_regions_is_answered_from_the_question():
    model = make_model()
    items = [make_item("red cube", regions=0), make_item("big ball")]
    logits = model(*collate(items))
    assert_same(logits[0], naive_logits(model, VOCABULARY, *items[0]))
    assert_same(logits[0], answer(model, "red cube", regions=0))
    logits.sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)


@pytest.mark.parametrize("bilstm", [False, True])
def test_mixed_precision_stays_close(bilstm):
    model = make_model(bilstm).float()
    inputs = collate([make_item(*case) for case in MIXED])
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(*inputs)
    assert_close(logits.float(), model(*inputs), rtol=0, atol=0.1)


def test_dropout_acts_in_training_only():
    model = make_model()
    assert torch.equal(answer(model, "big red cube"), answer(model, "big red cube"))
    model.train()
    assert not torch.equal(answer(model, "big red cube"), answer(model, "big red cube"))


def test_weight_decay_groups():
    model = make_model(bilstm=True)
    names = {parameter: name for name, parameter in model.named_parameters()}
    groups = torch.optim.AdamW(model.parameter_groups(0.075)).param_groups
    decayed = {group["weight_decay"]: {names[p] for p in group["params"]} for group in groups}

    composing = ["left_score", "right_score", "left", "right", "feed_forward"]
    doubled = {"answer_hidden.weight", *(f"chart.composition.{n}.weight" for n in composing)}
    exempt = {name for name in names.values() if "bias" in name or "norm" in name}
    assert decayed == {0: exempt, 0.075: {*names.values()} - exempt - doubled, 0.15: doubled}
