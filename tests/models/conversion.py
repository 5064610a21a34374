"""OpenAI's ViT-B/32 in the layout of transformers, for hubs that serve only open_clip's."""

import open_clip
import transformers
from safetensors.torch import load_file

_RENAMED = {
    "visual.transformer.resblocks": "vision_model.encoder.layers",
    "transformer.resblocks": "text_model.encoder.layers",
    "visual.class_embedding": "vision_model.embeddings.class_embedding",
    "visual.conv1": "vision_model.embeddings.patch_embedding",
    "visual.positional_embedding": "vision_model.embeddings.position_embedding.weight",
    "visual.ln_pre": "vision_model.pre_layrnorm",
    "visual.ln_post": "vision_model.post_layernorm",
    "token_embedding": "text_model.embeddings.token_embedding",
    "positional_embedding": "text_model.embeddings.position_embedding.weight",
    "ln_final": "text_model.final_layer_norm",
    ".ln_": ".layer_norm",
    ".attn.": ".self_attn.",
    "c_fc": "fc1",
    "c_proj": "fc2",
}


def write_in_transformers_layout(weights_file, folder):
    source = load_file(weights_file)
    tensors = {
        "visual_projection.weight": source.pop("visual.proj").T,
        "text_projection.weight": source.pop("text_projection").T,
    }
    for name, tensor in source.items():
        for old, new in _RENAMED.items():
            name = name.replace(old, new)
        if "in_proj_" in name:
            parts = zip("qkv", tensor.chunk(3), strict=True)
            tensors |= {name.replace("in_proj_", f"{part}_proj."): t for part, t in parts}
        else:
            tensors[name] = tensor
    model = transformers.CLIPModel(transformers.CLIPConfig())  # Its defaults are ViT-B/32's.
    model.load_state_dict(tensors)
    model.save_pretrained(folder)
    transformers.CLIPImageProcessor().save_pretrained(folder)

    bpe = open_clip.SimpleTokenizer()
    special = {"<start_of_text>": "<|startoftext|>", "<end_of_text>": "<|endoftext|>"}
    vocabulary = {special.get(token, token): number for token, number in bpe.encoder.items()}
    transformers.CLIPTokenizer(vocabulary, list(bpe.bpe_ranks)).save_pretrained(folder)
    return f"clip:local-dir:{folder}"
