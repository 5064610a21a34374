"""Ways to spoil a sound file, for Hypothesis."""

from hypothesis import strategies as st

JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1 ./\ud800", max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.just("box"), inner),
    max_leaves=4,
)


def spoil(value, data):
    """Replace one part, at any depth."""
    if not (value and isinstance(value, dict | list)) or data.draw(st.integers(0, 9)) == 9:
        return data.draw(JUNK)
    copy = value.copy()
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = spoil(value[key], data)
    return copy


def damage(content, data):
    """Put a few bytes in place of a few others, or of all the rest."""
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.sampled_from([0, 1, 1, 2, 4, len(content)]))
    return content[:start] + data.draw(st.binary(max_size=4)) + content[end:]
