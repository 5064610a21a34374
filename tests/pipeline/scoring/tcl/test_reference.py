"""TCL against the same weights in the classes of transformers."""

import re

import numpy as np
import pytest
import torch
from torchvision import transforms
from transformers import BertConfig, BertTokenizer, BlipVisionConfig, BlipVisionModel
from transformers.models.bert.modeling_bert import BertEmbeddings, BertLayer

from pipeline.vision.pictures import picture
from primprep.scoring import tcl
from primprep.scoring.tcl import find_tcl
from primprep.scoring.tcl.scorer import Batching
from primprep.scoring.tcl.text import QueryTokenizer, clean_query
from primschema.errors import PrimError
from tiny_tcl import VOCABULARY, tcl_state, write_tiny_tcl

PICTURES = [picture(40 + 9 * seed, 70 - 5 * seed, seed) for seed in range(7)]
# Each query, and its word pieces.
QUERIES = {
    "The person moves left.": "the person moves left",
    "a red/green door": "a red green door",
    "Blue": "blue",
    "?!": "",
    "the BLUE square's café & a circle": "the blue square ##s c ##a ##f ##e [UNK] a circle",
    "the person, moves-left": "the person moves left",
}
TEXTS = list(QUERIES)
BLIP_NAMES = {
    "cls_token": "embeddings.class_embedding",
    "pos_embed": "embeddings.position_embedding",
    "patch_embed.proj": "embeddings.patch_embedding",
    "^blocks": "encoder.layers",
    "attn.qkv": "self_attn.qkv",
    "attn.proj": "self_attn.projection",
    r"norm(\d)": r"layer_norm\1",
    "^norm": "post_layernorm",
}


def load(folder, state):
    return find_tcl(write_tiny_tcl(folder, state).removeprefix("tcl:"), "fp32").load("cpu")


def under(prefix, state):
    state = {name.replace(".bert.", "."): tensor for name, tensor in state.items()}
    return {n.removeprefix(prefix): tensor for n, tensor in state.items() if n.startswith(prefix)}


def blip_vision(state, side):
    config = BlipVisionConfig(
        hidden_size=128,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=2,
        image_size=side,
        layer_norm_eps=1e-6,
    )
    model, weights = BlipVisionModel(config).eval(), under("visual_encoder.", state)
    for pattern, replacement in BLIP_NAMES.items():
        weights = {re.sub(pattern, replacement, name): tensor for name, tensor in weights.items()}
    model.load_state_dict(weights)
    return lambda pixels: model(pixels).last_hidden_state


def bert_states(state, ids, picture_tokens):
    """Every layer's output for one text and one picture, from transformers' own layers."""

    def config(cross):
        return BertConfig(
            vocab_size=len(VOCABULARY),
            hidden_size=128,
            intermediate_size=96,
            num_attention_heads=2,
            max_position_embeddings=64,
            is_decoder=cross,
            add_cross_attention=cross,
            attn_implementation="eager",  # Which is never causal without a mask.
        )

    embeddings = BertEmbeddings(config(False)).eval()
    weights = under("text_encoder.embeddings.", state)
    del weights["position_ids"]
    embeddings.load_state_dict(weights)
    states = [embeddings(ids)]
    for index in range(4):
        layer = BertLayer(config(index >= 2)).eval()
        layer.load_state_dict(under(f"text_encoder.encoder.layer.{index}.", state))
        states.append(layer(states[-1], encoder_hidden_states=picture_tokens))
    return states[1:]


@torch.no_grad()
def one_pair_at_a_time(state, side):
    """The scores by way of torchvision and transformers, with none of the project's code."""
    vision = blip_vision(state, side)
    prepare = transforms.Compose(
        [
            transforms.Resize((side, side), transforms.InterpolationMode.BICUBIC),
            transforms.ToTensor(),
            transforms.Normalize(
                (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
            ),
        ]
    )

    def linear(name, inputs):
        return state[f"{name}.weight"] @ inputs + state[f"{name}.bias"]

    def score(image, pieces):
        ids = torch.tensor([[VOCABULARY.index(piece) for piece in ["[CLS]", *pieces.split()]]])
        fused = bert_states(state, ids, vision(prepare(image)[None]))[-1][0, 0]
        if "cls_head.0.weight" in state:
            return linear("cls_head.2", linear("cls_head.0", fused).relu()).softmax(0)[2]
        return linear("itm_head", fused).softmax(0)[1]

    return np.array([[score(image, pieces) for pieces in QUERIES.values()] for image in PICTURES])


@pytest.mark.parametrize("scale", [1, 1e-3])  # Small embeddings show a norm's epsilon.
@torch.no_grad()
def test_the_towers_are_blips_vit_and_berts_layers(tmp_path, scale):
    state = tcl_state()
    for name in state:
        if re.search("_embeddings|_embed|cls_token", name):
            state[name] *= scale
    network = load(tmp_path, state).network
    pixels = torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    ids = torch.tensor([[2, 9, 30, 7, 55]])
    seen = blip_vision(state, 32)(pixels)
    expected = bert_states(state, ids, seen)

    tower = network.text_encoder
    encoded = tower.encode(ids, ids > 0)
    torch.testing.assert_close(network.visual_encoder(pixels), seen)
    torch.testing.assert_close(encoded, expected[1])
    fused = tower.fuse(encoded, ids > 0, tower.keys_and_values(seen))
    torch.testing.assert_close(fused[0], expected[-1][:, 0])


@pytest.mark.parametrize(
    ("stage", "side"), [("pretraining", 32), ("retrieval", 48), ("entailment", 48)]
)
def test_batched_scores_are_those_of_one_pair_at_a_time(tmp_path, stage, side):
    state = tcl_state(stage=stage, image_side=side)
    expected = one_pair_at_a_time(state, side)
    assert min(expected.std(0).min(), expected.std(1).min()) > 2e-3
    scorer = load(tmp_path, state)
    for scorer.batching in [Batching(1, 1), Batching(3, 2), Batching(32, 16)]:
        scores = scorer(iter(PICTURES), TEXTS)
        assert scores.dtype == np.float32
        np.testing.assert_allclose(scores, expected, atol=2e-6)


def test_the_hubs_vocabulary_gives_berts_own_ids(tmp_path):
    try:
        path = tcl._find_vocabulary(tmp_path / "checkpoint.pth")
    except PrimError as error:
        pytest.skip(str(error))
    tokenizer, reference = QueryTokenizer(path, 30522, 512), BertTokenizer(str(path))
    assert tokenizer("Hello world.") == (101, 7592, 2088)
    for text in ["Unscrews the naïve CAFÉ's 2nd lightbulb & 50% [more]", "a\tb 東京 \U0001f600"]:
        assert list(tokenizer(text)) == reference(clean_query(text)).input_ids[:-1]
