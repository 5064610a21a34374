"""Running any image model: decoding, resizing, batching and precision. The back ends share it."""
